//! The condition `Gateway`: whether a member's tunnel is up.

use pennant_api::{
    Reason,
    gateway::{Level, TunnelReport, TunnelState},
    registration::names::AGENT_CONFIG_MAP,
};
use pennant_runtime::Outcome;

use super::registration::Registration;

/// `None` for a member that takes no part in the gateway. `tunnel` has been made safe to show.
pub fn outcome(registration: &Registration, connected: &Outcome, tunnel: Option<&TunnelReport>) -> Option<Outcome> {
    let served = tunnel.map(|tunnel| tunnel.level).unwrap_or_default();
    let asked = registration.spec.agent.gateway.unwrap_or(served);
    if asked == Level::None {
        return None;
    }
    if !connected.is_ready() {
        return Some(connected.clone());
    }
    let Some(tunnel) = tunnel else {
        return Some(Outcome::waiting(Reason::AgentTooOld, "this agent has no gateway; upgrade it"));
    };
    let lacking = format!(
        "the member has not granted the level {asked}; unless the condition AgentCurrent says that it is on its way, \
         apply agent.yaml from the ConfigMap {}/{AGENT_CONFIG_MAP} again, or set the agent chart's value gateway",
        registration.namespace()
    );
    Some(match &tunnel.state {
        _ if tunnel.granted == Level::None => Outcome::waiting(Reason::Forbidden, lacking),
        TunnelState::Open if tunnel.granted < asked => {
            Outcome::ready(Reason::Connected, format!("the tunnel is up at the level {served}: {lacking}"))
        }
        TunnelState::Open => {
            Outcome::ready(Reason::Connected, format!("the tunnel is up at the level {}", served.min(asked)))
        }
        TunnelState::Closed => Outcome::waiting(Reason::Connecting, "the agent is opening its tunnel"),
        TunnelState::Failed(why) => {
            Outcome::waiting(Reason::GatewayUnreachable, format!("the agent cannot open its tunnel: {why}"))
        }
    })
}
