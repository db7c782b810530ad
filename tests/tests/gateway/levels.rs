//! A member's level: how it is raised, and how it is lowered.

use pennant_testbed::*;
use serde_json::{Value, json};

use crate::scene::*;

pub fn set_level(hub: &Api, level: Value) {
    hub.patch("creg", "", "edge", &json!({"spec": {"agent": {"gateway": level}}}));
}

fn apply_agent_yaml(fleet: &Fleet, containing: &str) {
    let has_it = |config_map: &Value| config_map["data"]["agent.yaml"].as_str().unwrap().contains(containing);
    let config_map = fleet.hub.wait_for("configmap", "pennant-member-edge", "agent", has_it);
    fleet.member("edge").kubectl(["apply", "-f", "-"]).stdin(config_map["data"]["agent.yaml"].as_str().unwrap()).ok();
}

fn wait_exec(fleet: &Fleet, words: &str) {
    eventually(&format!("an exec says {words:?}"), || {
        let said = exec(&fleet.hub.through("edge"), "levels");
        holds(said.contains(words), said)
    });
}

/// Returns the member to the level Debug, with a tunnel to both replicas.
pub fn restore(fleet: &Fleet) {
    fleet.hub.patch("creg", "", "edge", &json!({"spec": {"agent": {"gateway": "Debug", "access": "ReadWrite"}}}));
    apply_agent_yaml(fleet, "pennant-work:cluster-admin");
    apply_agent_yaml(fleet, "pennant.dev/gateway: Debug");
    shop(fleet.member("edge"), "levels");
    wait_exec(fleet, REACHED_THE_MEMBER);
    fleet.hub.wait_condition("creg", "", "edge", "AgentCurrent");
    fleet.hub.wait_condition("creg", "", "edge", "Gateway");
}

fn has_condition(registration: &Value) -> bool {
    registration["status"]["conditions"].as_array().unwrap().iter().any(|condition| condition["type"] == "Gateway")
}

#[test]
fn lowering_acts_at_once_and_the_hub_raises_only_what_works_could_grant() {
    let fleet = DISTURBED.take();
    let (hub, member) = (&fleet.hub, fleet.member("edge"));
    shop(member, "levels");
    set_level(hub, Value::Null);
    hub.wait_for("creg", "", "edge", |registration| !has_condition(registration));
    member.wait_gone("clusterrolebinding", "", "pennant-gateway:read");
    member.wait_gone("clusterrolebinding", "", "pennant-gateway:debug");
    wait_exec(&fleet, "has the gateway's level None");

    for level in ["Read", "Debug"] {
        set_level(hub, json!(level));
        hub.kubectl(["wait", "creg/edge", "--for=condition=Gateway", "--timeout=2m"]).ok();
    }
    assert_says(&exec(&hub.through("edge"), "levels"), REACHED_THE_MEMBER);
    hub.wait_condition("creg", "", "edge", "AgentCurrent");

    hub.patch("creg", "", "edge", &json!({"spec": {"agent": {"gateway": "None", "access": "ReadOnly"}}}));
    member.wait_gone("clusterrolebinding", "", "pennant-work:cluster-admin");
    member.wait_gone("clusterrolebinding", "", "pennant-gateway:read");
    set_level(hub, json!("Read"));
    let refused = hub.wait_reason("creg", "", "edge", "Gateway", "Forbidden");
    assert_says(&condition(&refused, "Gateway")["message"].to_string(), "agent.yaml");
    apply_agent_yaml(&fleet, "pennant.dev/gateway: Read");
    hub.wait_condition("creg", "", "edge", "Gateway");

    set_level(hub, json!("Debug"));
    let behind = hub.wait_reason("creg", "", "edge", "AgentCurrent", "ApplyAgentYAML");
    assert_says(&condition(&behind, "AgentCurrent")["message"].to_string(), "gateway");
    wait_exec(&fleet, "the member grants the level Read, and not Debug");
    let agent = member.as_account("pennant-agent", "pennant-agent");
    assert_eq!(
        agent.kubectl(["create", "clusterrolebinding", "a", "--clusterrole=pennant-gateway:debug"]).run().code,
        1
    );
    restore(&fleet);
}

#[test]
fn the_charts_value_needs_nothing_in_the_registration_which_can_still_lower_it() {
    let fleet = DISTURBED.take();
    let (hub, member) = (&fleet.hub, fleet.member("edge"));
    shop(member, "levels");
    set_level(hub, Value::Null);
    member.wait_gone("clusterrolebinding", "", "pennant-gateway:read");
    member.wait_gone("clusterrolebinding", "", "pennant-gateway:debug");
    let template = member.helm(["template", "agent", "helm/pennant-agent", "--set=gateway=Debug"]);
    let rights = template.args(["-s", "templates/gateway-read.yaml", "-s", "templates/gateway-debug.yaml"]).ok();
    member.kubectl(["apply", "-f", "-"]).stdin(&rights).ok();
    hub.wait_condition("creg", "", "edge", "Gateway");
    wait_exec(&fleet, REACHED_THE_MEMBER);

    set_level(hub, json!("Read"));
    wait_exec(&fleet, "has the gateway's level Read");
    // The binding is the chart's to remove.
    set_level(hub, Value::Null);
    wait_exec(&fleet, REACHED_THE_MEMBER);
    member.kubectl(["delete", "-f", "-"]).stdin(&rights).ok();
    restore(&fleet);
}

#[test]
fn the_member_takes_a_level_back_even_if_the_hub_refuses_its_heartbeats() {
    let fleet = DISTURBED.take();
    let (hub, member) = (&fleet.hub, fleet.member("edge"));
    shop(member, "levels");
    wait_exec(&fleet, REACHED_THE_MEMBER);
    fleet.operator.stop();
    hub.delete("lease", &member.namespace, "pennant-heartbeat");
    member.kubectl(["delete", "clusterrolebinding", "pennant-gateway:debug", "pennant-gateway:read"]).ok();
    eventually("both tunnels are closed", || holds(gateway(&fleet).metric("gateway_tunnels") == [0, 0], "open"));
    fleet.operator.start();
    restore(&fleet);
}
