//! `undoIfCutOff`, with an agent whose connections to the hub really fail.

mod network;

use std::sync::atomic::Ordering;

use pennant_testbed::{Fleet, InTurns, Member, condition, eventually, holds, registration};
use serde_json::{Value, json};

use self::network::{DENIES, Network};
use crate::{
    parts::{config_map, hook, hook_writes, writes},
    scene::{Chart, Placed},
};

const LIMIT: &str = "6s";

struct Edge {
    member: Member,
    network: Network,
    fleet: Fleet,
}

static EDGE: InTurns<Edge> = InTurns::new(|| {
    let fleet = Fleet::with().start();
    let network = Network::to(&fleet.hub);
    let mut edge = registration("edge", &[]);
    edge["spec"] = json!({"hub": {"server": format!("127.0.0.1:{}", network.port)}});
    Edge { member: fleet.join(&edge, &fleet.hub), network, fleet }
});

fn denying_policy() -> Value {
    let metadata = json!({"name": "deny", "labels": {DENIES: "true"}});
    let spec = json!({"podSelector": {}, "policyTypes": ["Egress"]});
    json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata, "spec": spec})
}

#[test]
fn a_policy_that_cuts_the_agent_off_is_undone_in_all_parts_and_charts_until_a_retry() {
    let edge = EDGE.take();
    let (hub, member) = (&edge.fleet.hub, &edge.member);
    let placed = Placed { hub, member, name: "severed" };
    let chart = Chart::new("severed", "1.0.0").template("password", config_map("password", "{{ randAlphaNum 9 }}"));
    let added = Placed { name: "severed-too", ..placed };
    let added_chart = Chart::new("added", "1.0.0")
        .template("added", config_map("added", "1"))
        .template("hook", hook(config_map("hook-install", "1"), "pre-install 0 hook-succeeded"));
    let place = |version: &str, more: &[Value]| {
        let mut manifests = ["large-1", "large-2"].map(|name| config_map(name, &version.repeat(650_000))).to_vec();
        manifests.extend_from_slice(more);
        let mut charts = vec![placed.entry(&chart, json!({"values": {"version": version}}))];
        charts.extend((version == "2").then(|| added.entry(&added_chart, json!({"namespace": "severed"}))));
        let rollout = json!({"undoIfCutOff": LIMIT});
        placed
            .apply(json!({"manifests": manifests, "charts": charts, "defaultNamespace": "severed", "rollout": rollout}))
    };
    let state = || ["password", "large-1", "large-2"].map(|name| placed.get("configmap", name)["data"].take());
    member.create_namespace("severed");
    place("1", &[]).ready();
    let before = state();

    let mark = member.audit_mark();
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "severed-added"}});
    place("2", &[denying_policy(), namespace]);
    placed.wait(|placement| {
        let is_current = placement["status"]["observedGeneration"] == placement["metadata"]["generation"];
        assert!(!is_current || condition(placement, "Ready")["status"] != "True", "it has passed for available");
        placement["status"]["problems"][0]["reason"] == "CutOff"
    });
    placed.says("CutOff", "for 6s after this change, and undid it; correct the change, or if the hub was down, run `pennant retry severed`");
    eventually("the member is restored", || {
        holds(state() == before && !placed.has("networkpolicy", "deny"), "not yet")
    });
    let kept = member.wait_for("namespace", "", "severed-added", |it| it["metadata"]["ownerReferences"].is_null());
    assert!(kept["metadata"]["deletionTimestamp"].is_null());

    // The undo outlasts a restart, and drift is repaired to what was restored.
    member.agent.restart();
    member.delete("configmap", "severed", "password");
    assert_eq!(member.wait_exists("configmap", "severed", "password")["data"], before[0]);
    assert_eq!(writes(member, mark, "severed", |name| name == "deny"), ["+deny", "-deny"]);

    edge.network.state.exempt.lock().push("severed");
    hub.pennant(["retry", "severed"]).ok();
    member.wait_exists("networkpolicy", "severed", "deny");
    placed.ready();
    assert!(state().iter().zip(&before).all(|(now, before)| now != before));
    let installs = hook_writes(member, mark, "severed").into_iter().filter(|write| write == "+hook-install");
    assert_eq!(installs.count(), 2, "the chart that the undo removed is installed again");

    let records = || member.list_labelled("secrets", "pennant-agent-state", "pennant.dev/state=undo-record").len();
    let with_the_field = records();
    hub.patch("crp", "", "severed", &json!({"spec": {"rollout": {"undoIfCutOff": null}}}));
    hub.wait_for("work", &member.namespace, "severed", |work| work["spec"]["workload"]["undoIfCutOff"].is_null());
    eventually("the member forgets it", || holds(records() + 1 == with_the_field, records()));
}

#[test]
fn the_hub_rolls_back_once_it_hears_of_an_undo() {
    let edge = EDGE.take();
    let (hub, member) = (&edge.fleet.hub, &edge.member);
    let placed = Placed { hub, member, name: "taken-back" };
    let rollout = json!({"undoIfCutOff": LIMIT, "onFailure": "RollBack"});
    let place = |manifests: Value| {
        placed.apply(json!({"manifests": manifests, "defaultNamespace": "taken-back", "rollout": rollout}))
    };
    member.create_namespace("taken-back");
    place(json!([config_map("settings", "1")])).ready();
    place(json!([config_map("settings", "2"), denying_policy()])).says("RolledBack", "could not reach the hub");
    hub.wait_for("work", &member.namespace, "taken-back", |work| work["spec"]["workload"]["rollback"] == true);
    hub.wait_condition("work", &member.namespace, "taken-back", "Ready");
    assert!(placed.get("configmap", "settings")["data"]["k"] == "1" && !placed.has("networkpolicy", "deny"));
}

#[test]
fn an_agent_that_restarts_without_the_hub_undoes_a_change_and_a_first_delivery() {
    let edge = EDGE.take();
    let (hub, member, network) = (&edge.fleet.hub, &edge.member, &edge.network.state);
    let send = |name: &str, manifests: &[Value], limit: Option<&str>| {
        let mut workload = json!({"manifests": manifests, "defaultNamespace": "alone"});
        if let Some(limit) = limit {
            workload["undoIfCutOff"] = json!(limit);
        }
        let metadata = json!({"namespace": member.namespace, "name": name});
        hub.apply(&json!({"apiVersion": "multicluster.x-k8s.io/v1alpha1", "kind": "Work", "metadata": metadata, "spec": {"workload": workload}}));
    };
    let wait = |name: &str, reason: &str| hub.wait_reason("work", &member.namespace, name, "Ready", reason);
    let wait_value = |value: &str| member.wait_for("configmap", "alone", "settings", |it| it["data"]["k"] == value);
    member.create_namespace("alone");
    let mut theirs = config_map("theirs", "1");
    theirs["metadata"]["namespace"] = json!("alone");
    member.apply(&theirs);
    send("changed", &[config_map("settings", "1")], None);
    wait("changed", "Available");

    // The field comes together with the change, over the watch that is open.
    network.is_silent.store(true, Ordering::SeqCst);
    send("changed", &[config_map("settings", "2"), config_map("added", "2")], Some(LIMIT));
    send("first", &[config_map("first", "1"), theirs], Some(LIMIT));
    wait_value("2");
    for name in ["added", "first", "theirs"] {
        member.wait_for("configmap", "alone", name, |it| it["metadata"]["ownerReferences"].is_array());
    }
    member.agent.restart();
    network.severed.notify_waiters();

    wait_value("1");
    member.wait_gone("configmap", "alone", "added");
    member.wait_gone("configmap", "alone", "first");
    network.is_silent.store(false, Ordering::SeqCst);
    network.severed.notify_waiters();
    wait("changed", "CutOff");
    wait("first", "CutOff");
    assert!(
        member.find("configmap", "alone", "theirs").is_some() && member.find("configmap", "alone", "first").is_none()
    );

    send("changed", &[config_map("settings", "3")], Some(LIMIT));
    wait("changed", "Available");
    wait_value("3");
}
