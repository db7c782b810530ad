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

#[cfg(test)]
mod tests {
    use super::*;

    fn reason(asked: Option<Level>, tunnel: Option<(Level, Level)>) -> Option<Reason> {
        let mut registration = Registration::default();
        registration.spec.agent.gateway = asked;
        let tunnel = tunnel.map(|(granted, served)| TunnelReport::new(granted, served, TunnelState::Open));
        outcome(&registration, &Outcome::ready(Reason::Connected, ""), tunnel.as_ref()).map(|outcome| outcome.reason)
    }

    #[test]
    fn an_older_agent_is_named_only_if_a_level_is_asked_of_it() {
        assert_eq!(reason(None, None), None);
        assert_eq!(reason(Some(Level::Read), None), Some(Reason::AgentTooOld));
    }

    #[test]
    fn a_tunnel_counts_only_at_the_level_that_is_asked_for() {
        let debug = Some(Level::Debug);
        assert_eq!(reason(debug, Some((Level::Read, Level::Read))), Some(Reason::Forbidden));
        assert_eq!(reason(debug, Some((Level::Debug, Level::Read))), Some(Reason::Connecting));
        assert_eq!(reason(debug, Some((Level::Debug, Level::Debug))), Some(Reason::Connected));
        assert_eq!(reason(None, Some((Level::Read, Level::Read))), Some(Reason::Connected));
    }
}
