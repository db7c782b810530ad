//! Objects that move to a chart of another placement are not deleted, however late that is rendered.

use std::sync::LazyLock;

use pennant_testbed::Fleet;
use serde_json::{Value, json};

use crate::{
    parts::{config_map, hook, hook_writes},
    scene::{Chart, Placed},
};

/// A chart that is not rendered holds up the other removals on its member, so these have a hub of their own.
static FLEET: LazyLock<Fleet> = LazyLock::new(|| Fleet::with().hub_member("home").start());

fn placed(name: &str) -> Placed<'_> {
    Placed { hub: &FLEET.hub, member: FLEET.member("home"), name }
}

#[track_caller]
fn assert_picked_up(new: Placed, old: Placed, before: &Value) {
    new.ready();
    let after = old.get("configmap", "a");
    assert_eq!([&after["data"], &after["metadata"]["uid"]], [&before["data"], &before["metadata"]["uid"]]);
    assert_eq!(new.work()["status"]["manifestConditions"][0]["origin"], "Created");
}

#[test]
fn plain_manifests_wait_for_a_chart_that_fails_to_render_at_first() {
    let [old, new] = ["plain", "charted"].map(placed);
    old.member.create_namespace("plain");
    let manifests = [config_map("a", "1"), config_map("left-behind", "1")];
    old.apply(json!({"manifests": manifests, "defaultNamespace": "plain"})).ready();
    let before = old.get("configmap", "a");

    let chart = Chart::new("web", "1.0.0").template("a", config_map("a", "{{ required `set k` .Values.k }}"));
    let with_values = |values| json!({"charts": [old.entry(&chart, json!({"values": values}))]});
    new.apply(with_values(json!({}))).says("RenderFailed", "set k");
    old.hub.delete("crp", "", old.name);
    old.says("Deleting", "a chart that is not rendered there yet");

    new.apply(with_values(json!({"k": "1"})));
    old.hub.wait_gone("crp", "", old.name);
    assert_picked_up(new, old, &before);
    old.member.wait_gone("configmap", "plain", "left-behind");
}

#[test]
fn a_chart_moves_to_a_suspended_placement_with_no_hook_and_no_new_password() {
    let [old, new] = ["giver", "taker"].map(placed);
    let chart = Chart::new("web", "1.0.0")
        .template("a", config_map("a", "{{ randAlphaNum 9 }}"))
        .template("hook", hook(config_map("hook-any", "1"), "pre-install,pre-upgrade,pre-delete,post-delete"));
    let charts = [old.entry(&chart, json!({}))];
    new.apply(json!({"charts": charts, "suspend": true})).says("Suspended", "");
    old.apply(json!({"charts": charts})).ready();
    let (before, mark) = (old.get("configmap", "a"), old.member.audit_mark());

    old.apply(json!({}));
    old.hub.wait_for("work", &old.member.namespace, old.name, |work| {
        work["metadata"]["annotations"]["pennant.dev/clearance"]
            .as_str()
            .is_some_and(|answer| answer.contains("waitingFor"))
    });
    new.apply(json!({"charts": charts})).ready();
    old.hub.wait_condition("work", &old.member.namespace, old.name, "Ready");
    assert_picked_up(new, old, &before);
    assert_eq!(hook_writes(old.member, mark, "giver"), [""; 0]);
}

#[test]
fn a_dependent_chart_and_its_dependencys_pruning_do_not_wait_for_each_other() {
    let [base, dependent] = ["base", "dependent"].map(placed);
    base.member.create_namespace("base");
    let listing = |names: &[&str]| json!({"manifests": names.iter().map(|name| config_map(name, "1")).collect::<Vec<_>>(), "defaultNamespace": "base"});
    base.apply(listing(&["stays", "goes"])).ready();
    let entry = dependent.entry(&Chart::new("web", "1.0.0").template("a", config_map("own", "1")), json!({}));
    base.apply(listing(&["stays"]));
    dependent.apply(json!({"charts": [entry], "dependsOn": [{"name": "base"}]})).ready();
    base.member.wait_gone("configmap", "base", "goes");
}
