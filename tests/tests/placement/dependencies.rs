//! `dependsOn`: placements arrive on a cluster in order, and leave it in reverse.

use pennant_testbed::{
    condition, consistently, holds,
    simulated::{BROKEN, State},
};
use serde_json::{Value, json};

use crate::scene::*;

const WAITING: &str = "AwaitingDependency";

/// The ConfigMap of this name for a group, after these placements.
fn after(dependencies: &[&str], group: &str, name: &str) -> Value {
    let depends_on: Vec<_> = dependencies.iter().map(|name| json!({"name": name})).collect();
    let manifests = [config_map("default", name, "1")];
    json!({"clusterSelector": labelled("group", group), "dependsOn": depends_on, "manifests": manifests})
}

fn place_after<'a>(dependencies: &[&str], group: &str, name: &'a str) -> Placed<'a> {
    place(name, after(dependencies, group, name))
}

fn value_on(placed: Placed, cluster: &str) -> Value {
    placed.work(cluster)["spec"]["workload"]["manifests"][0]["data"]["k"].take()
}

#[test]
fn a_dependent_follows_its_dependency_cluster_by_cluster() {
    group("follow", 3);
    let mut spec = after(&["follow-base"], "follow", "follow-app");
    spec["rollout"] = json!({"maxUnavailable": 1});
    let app = place("follow-app", spec);
    app.says(WAITING, "follow-0 waits for placement follow-base, which does not exist");
    assert_eq!(app.works().len(), 0);

    // The first cluster takes the only slot of neither, and holds up no other.
    SIMULATED.set("follow-0", State::Sick);
    let mut spec = after(&[], "follow", "follow-base");
    spec["rollout"] = json!({"maxUnavailable": 2});
    place("follow-base", spec);
    app.says(WAITING, "2 of 3 connected clusters; follow-0 waits for placement follow-base, which is not available");
    app.change(json!({"rollout": {"progressDeadline": "1s"}}));
    app.says(WAITING, "0 of 1 replicas are available");
    app.has_problems(&[("follow-0", WAITING)]);
    consistently(A_WHILE, "it neither goes ahead nor stalls", || {
        let stored = hub().get("crp", "", "follow-app");
        holds(app.works().len() == 2 && condition(&stored, "Ready")["reason"] == WAITING, &stored["status"])
    });
    let screen = hub().pennant(["status", "follow-app"]).ok();
    let row = screen.lines().find(|line| line.starts_with("placement/follow-app on follow-0")).expect(&screen);
    assert!(row.contains(WAITING) && row.contains("follow-base"), "{screen}");

    app.change(json!({"rollout": {"progressDeadline": "10m"}}));
    SIMULATED.set("follow-0", State::Healthy);
    app.ready();
}

#[test]
fn a_dependent_that_is_edited_first_does_not_pass_on_the_old_revision() {
    group("both", 1);
    let base = place_after(&[], "both", "both-base");
    let app = place_after(&["both-base"], "both", "both-app");
    app.ready();

    app.change(json!({"manifests": [config_map("default", "both-app", "2")]}));
    base.change(json!({"manifests": [config_map("default", "both-base", BROKEN)]}));
    app.says(WAITING, "is not available on this cluster");
    base.change(json!({"suspend": true, "manifests": [config_map("default", "both-base", "2")]}));
    app.says(WAITING, "is suspended");
    base.change(json!({"suspend": false, "policy": {"preview": true}}));
    app.says(WAITING, "is in preview");
    let missing = json!([{"kind": "ConfigMap", "namespace": "default", "name": "both-missing"}]);
    base.change(json!({"policy": {"preview": false}, "manifestsFrom": missing}));
    app.says(WAITING, "is invalid or held");
    assert_eq!(value_on(app, "both-0"), "1");

    base.change(json!({"manifestsFrom": null}));
    app.ready();
    assert_eq!([base, app].map(|placed| value_on(placed, "both-0")), ["2", "2"]);
}

#[test]
fn a_later_stage_waits_for_a_cluster_that_lacks_the_dependency_unless_that_is_optional() {
    group("partly", 3);
    ["partly-1", "partly-2"].iter().for_each(|cluster| relabel(hub(), cluster, "partly", "yes"));
    ["partly-0", "partly-1"].iter().for_each(|cluster| relabel(hub(), cluster, "partly-stage", "first"));
    let mut spec = after(&[], "partly", "partly-base");
    spec["clusterSelector"] = labelled("partly", "yes");
    place("partly-base", spec).ready();
    let mut spec = after(&["partly-base"], "partly", "partly-app");
    spec["rollout"] = json!({"stages": [{"name": "first", "clusterSelector": labelled("partly-stage", "first")}]});
    let app = place("partly-app", spec);
    app.says(WAITING, "1 of 3 connected clusters; partly-0 waits for placement partly-base, which does not select");
    assert_eq!(app.works().len(), 1);

    let optional = ["partly-base", "partly-missing"].map(|name| json!({"name": name, "optional": true}));
    app.change(json!({"dependsOn": optional}));
    let delivered = revision(&app.ready());
    assert_eq!(SIMULATED.history("partly-app").reached(&delivered), ["partly-1", "partly-0", "partly-2"]);
}

#[test]
fn a_preview_waits_for_nothing_and_its_end_does() {
    group("early", 1);
    let mut spec = after(&["early-missing"], "early", "early");
    spec["policy"] = json!({"preview": true});
    let placed = place("early", spec);
    placed.wait_for_works(1);
    placed.change(json!({"policy": {"preview": false}}));
    placed.says(WAITING, "does not exist");
    assert_eq!(placed.work("early-0")["spec"]["policy"]["preview"], true);
}

#[test]
fn a_cycle_is_spelled_out_by_all_in_it_and_does_not_stop_their_deletion() {
    group("ring", 1);
    let a = place_after(&[], "ring", "ring-a");
    let b = place_after(&["ring-a"], "ring", "ring-b");
    let c = place_after(&["ring-b"], "ring", "ring-c");
    c.ready();

    a.change(json!({"dependsOn": [{"name": "ring-c"}]}));
    a.says("InvalidSpec", "ring-a -> ring-c -> ring-b -> ring-a");
    b.says("InvalidSpec", "ring-b -> ring-a -> ring-c -> ring-b");
    c.says("InvalidSpec", "ring-c -> ring-b -> ring-a -> ring-c");
    a.change(json!({"dependsOn": [{"name": "ring-a"}]}));
    a.says("InvalidSpec", "a cycle: ring-a -> ring-a;");
    [b, c].iter().for_each(|placed| drop(placed.ready()));

    a.change(json!({"dependsOn": [{"name": "ring-c"}]}));
    b.says("InvalidSpec", "cycle");
    [a, b, c].iter().for_each(|placed| placed.delete());
    [a, b, c].iter().for_each(|placed| hub().wait_gone("crp", "", placed.name));
}

#[test]
fn a_deleted_dependency_stays_for_its_dependents_until_that_is_confirmed() {
    group("needed", 2);
    let base = place_after(&[], "needed", "needed-base");
    let orphaned = place_after(&[], "needed", "needed-orphaned");
    let app = place_after(&["needed-base", "needed-orphaned"], "needed", "needed-app");
    app.ready();

    base.delete();
    hub().kubectl(["delete", "crp", "needed-orphaned", "--cascade=orphan", "--wait=false"]).ok();
    let held = base.says("RemovalHeld", "needed-0, needed-1 are kept until the placements that depend on this one");
    assert!(message(&held).contains("needed-app") && condition(&held, "Stalled")["status"] == "True", "{held}");
    assert!(message(&held).starts_with("it is being deleted; to keep it"), "{held}");
    let same = placement("needed-base", held["spec"].clone());
    let diff = hub().pennant(["diff", "-f", "-"]).stdin(same.to_string()).run();
    assert!(diff.stdout.contains("applying it does not end that"), "{diff}");
    base.has_problems(&[("needed-0", "RemovalHeld"), ("needed-1", "RemovalHeld")]);
    hub().wait_gone("crp", "", "needed-orphaned");
    assert_eq!([base, orphaned].map(|placed| placed.works().len()), [2, 2]);

    base.confirm(&held);
    hub().wait_gone("crp", "", "needed-base");
    assert_eq!([base, app].map(|placed| placed.works().len()), [0, 2]);
}

#[test]
fn a_cluster_that_stops_matching_keeps_the_dependency_until_nothing_depends_on_it() {
    group("dropped", 2);
    let base = place_after(&[], "dropped", "dropped-base");
    let app = place_after(&["dropped-base"], "dropped", "dropped-app");
    app.ready();
    base.change(json!({"clusterSelector": labelled("pennant.dev/cluster", "dropped-0")}));
    base.says("RemovalHeld", "the Works of dropped-1 are kept");
    assert_eq!(base.works().len(), 2);
    app.change(json!({"dependsOn": null}));
    base.wait_for_works(1);
    base.ready();
    hub().wait_event("default", "Deleting", "no longer selected: dropped-1");
}

#[test]
fn an_object_may_change_as_it_moves_from_a_dependent_to_its_dependency() {
    member().create_namespace("downward");
    let map = |name, value| config_map("downward", name, value);
    let base = place("downward-base", json!({"clusterSelector": only_member(), "manifests": [map("base", "1")]}));
    let manifests = [map("app", "1"), map("moving", "1")];
    let depends_on = [json!({"name": "downward-base"})];
    let app = place(
        "downward-app",
        json!({"clusterSelector": only_member(), "dependsOn": depends_on, "manifests": manifests}),
    );
    app.ready();
    let before = uids(member(), &["cm"], "downward");

    base.change(json!({"manifests": [map("base", "1"), map("moving", "2")]}));
    base.has_problems(&[("eu-1", "Conflict")]);
    app.change(json!({"manifests": [map("app", "1")]}));
    app.ready();
    base.ready();
    assert_eq!(member().get("cm", "downward", "moving")["data"]["k"], "2");
    assert_eq!(uids(member(), &["cm"], "downward"), before);
}
