//! A member that returns acts on what is wanted now, and replays no deletion that was undone meanwhile.

use pennant_testbed::{Cluster, Fleet, InTurns, condition, registration};
use serde_json::{Value, json};

use crate::scene::*;

static FLEET: InTurns<Fleet> = InTurns::new(|| {
    let shop = |name| registration(name, &[("shop", "yes")]);
    Fleet::with().hub_member_with(shop("m1")).member_with(shop("m2"), Cluster::with("m2")).start()
});

fn listing(manifests: &[Value]) -> Value {
    json!({"clusterSelector": labelled("shop", "yes"), "manifests": manifests})
}

/// Places the ConfigMaps `NAME-a` and `NAME-b`, and then stops every agent.
fn place_and_disconnect<'a>(fleet: &'a Fleet, name: &'a str) -> (Placed<'a>, [Value; 2]) {
    fleet.members.iter().for_each(|member| member.create_namespace(name));
    let manifests = ["a", "b"].map(|suffix| config_map(name, &format!("{name}-{suffix}"), "1"));
    let placed = Placed::on(&fleet.hub, name, listing(&manifests));
    placed.ready();
    fleet.members.iter().for_each(|member| _ = member.agent.stop());
    for member in &fleet.members {
        fleet.hub.wait_reason("creg", "", &member.name, "Ready", "Disconnected");
    }
    (placed, manifests)
}

fn maps(fleet: &Fleet, namespace: &str) -> Vec<Vec<Value>> {
    fleet.members.iter().map(|member| uids(member, &["cm"], namespace)).collect()
}

#[test]
fn an_object_that_moved_to_a_slower_placement_meanwhile_stays() {
    let fleet = FLEET.take();
    let (old, [a, b]) = place_and_disconnect(&fleet, "moved");
    let before = maps(&fleet, "moved");
    let mut slower = listing(&[b]);
    slower["rollout"] = json!({"maxUnavailable": 1, "minReady": "15s"});
    let new = Placed::on(&fleet.hub, "moved-new", slower);
    old.change(json!({"manifests": [a]}));

    fleet.members.iter().for_each(|member| member.agent.start());
    old.ready();
    new.ready();
    assert_eq!(maps(&fleet, "moved"), before);
}

#[test]
fn a_placement_that_was_deleted_and_made_again_meanwhile_keeps_its_objects() {
    let fleet = FLEET.take();
    let (old, manifests) = place_and_disconnect(&fleet, "undone");
    let before = maps(&fleet, "undone");
    old.delete();
    for member in &fleet.members {
        let is_deleted = |work: &Value| work["metadata"]["deletionTimestamp"].is_string();
        fleet.hub.wait_for("work", &member.namespace, "undone", is_deleted);
    }
    let again = Placed::on(&fleet.hub, "undone-again", listing(&manifests));

    fleet.members.iter().for_each(|member| member.agent.start());
    fleet.hub.wait_gone("crp", "", "undone");
    again.ready();
    assert_eq!(maps(&fleet, "undone"), before);
}

#[test]
fn a_dependency_waits_for_a_dependent_that_is_gone_from_the_hub_and_not_from_the_member() {
    let fleet = FLEET.take();
    let base = Placed::on(&fleet.hub, "waiting-base", listing(&[config_map("default", "waiting-base", "1")]));
    base.ready();
    let (app, _) = place_and_disconnect(&fleet, "waiting");
    app.change(json!({"dependsOn": [{"name": "waiting-base"}]}));
    base.delete();
    app.delete();
    fleet.hub.wait_gone("crp", "", "waiting");
    base.says("RemovalHeld", "have left: waiting. They leave when m1 is back online");

    fleet.operator.restart();
    fleet.member("m2").agent.start();
    base.says("RemovalHeld", "the Works of m1 are kept");
    assert_eq!((base.works().len(), uids(fleet.member("m2"), &["cm"], "waiting").len()), (1, 0));
    fleet.member("m1").agent.start();
    fleet.hub.wait_gone("crp", "", "waiting-base");
}

/// Here, since a faulty placement in the shared fleet would hold the removal up.
#[test]
fn placements_that_are_deleted_together_leave_a_real_member_in_reverse() {
    let fleet = FLEET.take();
    let (hub, member) = (&fleet.hub, fleet.member("m1"));
    member.create_namespace("reverse");
    let spec = |name, depends_on: Value| json!({"clusterSelector": labelled("pennant.dev/cluster", "m1"), "dependsOn": depends_on, "manifests": [config_map("reverse", name, "1")]});
    let app = Placed::on(hub, "reverse-app", spec("app", json!([{"name": "reverse-base"}])));
    let base = Placed::on(hub, "reverse-base", spec("base", json!([])));
    app.ready();

    // As an operator would, which the dependency runs.
    let set_finalizers = |all: Value| member.patch("cm", "reverse", "app", &json!({"metadata": {"finalizers": all}}));
    set_finalizers(json!(["example.com/clean-up"]));
    hub.kubectl(["delete", "crp", "reverse-base", "reverse-app", "--wait=false"]).ok();
    hub.wait_for("work", &member.namespace, "reverse-app", |work| message(work).contains("see its finalizers"));
    let held = base.says("RemovalHeld", "reverse-app. They are leaving");
    assert_eq!((&condition(&held, "Reconciling")["status"], base.works().len()), (&json!("True"), 1));

    set_finalizers(json!([]));
    hub.wait_gone("crp", "", "reverse-base");
    assert_eq!(uids(member, &["cm"], "reverse").len(), 0);
}
