//! The condition `Gateway`: whether a member's tunnel is up, at the level that its registration asks for.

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
    if tunnel.granted < asked {
        let message = format!(
            "the member grants the level {}, and not {asked}; unless the condition AgentCurrent says Updating, apply \
             agent.yaml from the ConfigMap {}/{AGENT_CONFIG_MAP} again, or set the agent chart's value gateway",
            tunnel.granted,
            registration.namespace()
        );
        return Some(Outcome::waiting(Reason::Forbidden, message));
    }
    Some(match &tunnel.state {
        TunnelState::Open if served == asked => {
            Outcome::ready(Reason::Connected, format!("the tunnel is up at the level {asked}"))
        }
        TunnelState::Open | TunnelState::Closed => {
            Outcome::waiting(Reason::Connecting, "the agent is opening its tunnel")
        }
        TunnelState::Failed(why) => {
            Outcome::waiting(Reason::GatewayUnreachable, format!("the agent cannot open its tunnel: {why}"))
        }
    })
}
