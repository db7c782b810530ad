//! An object that is still wanted is never deleted, whichever Work carries it and whatever is wrong with that.

use std::sync::LazyLock;

use pennant_testbed::{Fleet, Member, condition, eventually, holds, registration, simulated::Simulation};
use serde_json::{Value, json};

use crate::scene::*;

/// A placement that is at fault may hold up any other's removals on its clusters, so these have a hub of their own.
static FLEET: LazyLock<Fleet> = LazyLock::new(|| {
    let mut member = registration("m1", &[]);
    member["spec"] = json!({"values": {"zone": "a"}});
    Fleet::with().hub_member_with(member).start()
});

fn m1() -> &'static Member {
    FLEET.member("m1")
}

fn only_m1() -> Value {
    labelled("pennant.dev/cluster", "m1")
}

fn place(name: &str, spec: Value) -> Placed<'_> {
    Placed::on(&FLEET.hub, name, spec)
}

fn listing(manifests: &[Value]) -> Value {
    json!({"clusterSelector": only_m1(), "manifests": manifests})
}

/// Two ConfigMaps in a new namespace of this name. They are named after it, since a name may be claimed in any.
fn two_maps(namespace: &str) -> [Value; 2] {
    m1().create_namespace(namespace);
    ["a", "b"].map(|name| config_map(namespace, &format!("{namespace}-{name}"), "1"))
}

fn maps(namespace: &str) -> Vec<Value> {
    uids(m1(), &["cm"], namespace)
}

/// The objects are those from `before`, and still count as created.
#[track_caller]
fn assert_picked_up(placed: Placed, namespace: &str, before: &[Value]) {
    placed.ready();
    assert_eq!(maps(namespace), before);
    let work = placed.work("m1");
    let origins: Vec<_> =
        work["status"]["manifestConditions"].as_array().unwrap().iter().map(|line| &line["origin"]).collect();
    assert!(origins.iter().all(|origin| *origin == "Created"), "{origins:?}");
}

/// Replaces a placement with a copy that has a mistake, and mends that once `old` has done all that it will.
fn rename(old: &str, mut spec: Value, mistake: Value, wait_for_old: impl Fn(Placed)) {
    let name = format!("{old}-new");
    let placed = place(old, spec.clone());
    placed.ready();
    let before = maps(old);
    let sound = spec.clone();
    spec.as_object_mut().unwrap().extend(mistake.as_object().unwrap().clone());
    let new = place(&name, spec);
    placed.delete();
    wait_for_old(placed);
    assert_eq!(maps(old), before);
    new.change(sound);
    FLEET.hub.wait_gone("crp", "", old);
    assert_picked_up(new, old, &before);
}

fn waits_for_the_new_one(old: Placed) {
    old.says("Deleting", &format!("until placement {}-new has reached m1", old.name));
}

#[test]
fn a_rename_with_a_selector_that_matches_nothing_deletes_nothing() {
    let mistake = json!({"clusterSelector": labelled("pennant.dev/cluster", "1m")});
    rename("selector", listing(&two_maps("selector")), mistake, waits_for_the_new_one);
}

#[test]
fn a_rename_with_a_misspelt_kind_deletes_nothing() {
    let sound = two_maps("kind");
    let mut misspelt = sound.clone();
    misspelt[1]["kind"] = json!("ConfgMap");
    rename("kind", listing(&sound), json!({"manifests": misspelt}), |old| old.hub.wait_gone("crp", "", old.name));
}

#[test]
fn a_rename_with_an_override_that_cannot_name_an_object_deletes_nothing() {
    let naming = |value: &str| json!([{"target": {"name": "value-a"}, "patch": [{"op": "replace", "path": "/metadata/name", "value": value}]}]);
    let mut spec = listing(&two_maps("value")[..1]);
    spec["overrides"] = naming("value-in-$(cluster.values.zone)");
    rename("value", spec, json!({"overrides": naming("value-in-$(cluster.values.site)")}), waits_for_the_new_one);
}

#[test]
fn a_rename_with_a_resource_selector_that_finds_nothing_deletes_nothing() {
    let mut original = config_map("labels", "labels-a", "1");
    original["metadata"]["labels"] = json!({"app": "shop"});
    FLEET.hub.create_namespace("labels");
    FLEET.hub.create(&original);
    let selecting = |app| json!([{"kind": "ConfigMap", "namespace": "labels", "labelSelector": labelled("app", app)}]);
    // The hub gets no copies of its own objects, so this needs a member that is not the hub.
    let members = Simulation::start(&FLEET.hub);
    members.join_many("labels", 1, &[("group", "labels")]);
    let spec = |app| json!({"clusterSelector": labelled("group", "labels"), "resourceSelectors": selecting(app)});
    let old = place("labels", spec("shop"));
    old.ready();
    let new = place("labels-new", spec("shpo"));
    old.delete();
    old.says("Deleting", "until placement labels-new has reached labels-0; it has a fault or a selector");
    new.change(spec("shop"));
    FLEET.hub.wait_gone("crp", "", "labels");
}

#[test]
fn a_rename_that_begins_as_a_preview_keeps_the_origin() {
    let mut spec = listing(&two_maps("cautious"));
    let old = place("cautious", spec.clone());
    old.ready();
    let before = maps("cautious");
    spec["policy"] = json!({"preview": true});
    let new = place("cautious-new", spec);
    new.wait_for_works(1);
    old.delete();
    FLEET.hub.wait_gone("crp", "", "cautious");
    new.change(json!({"policy": {"preview": false}}));
    assert_picked_up(new, "cautious", &before);
}

#[test]
fn an_object_may_leave_one_source_before_it_reaches_the_next() {
    let [a, b] = two_maps("between");
    let stays = config_map("between", "between-c", "1");
    let write = |name: &str, text: String| FLEET.hub.apply(&config_map("default", name, &text));
    write("first", format!("{a}\n---\n{b}"));
    write("second", stays.to_string());
    let sources = ["first", "second"].map(|name| json!({"kind": "ConfigMap", "namespace": "default", "name": name}));
    let placed = place("between", json!({"clusterSelector": only_m1(), "manifestsFrom": sources}));
    placed.ready();
    let before = maps("between");

    write("first", a.to_string());
    FLEET.hub.wait_for("work", &m1().namespace, "between", |work| work["status"]["deletionRequest"].is_object());
    write("second", format!("{stays}\n---\n{b}"));
    eventually("it is back", || holds(contents(&placed.work("m1")).len() == 3, "it is not"));
    assert_picked_up(placed, "between", &before);
}

#[test]
fn an_object_may_move_to_a_placement_that_is_held_back() {
    let [a, b] = two_maps("ahead");
    let old = place("ahead", listing(&[a.clone(), b.clone()]));
    old.ready();
    let before = maps("ahead");
    let mut spec = listing(&[b]);
    spec["suspend"] = json!(true);
    spec["policy"] = json!({"takeover": "Never"});
    let new = place("ahead-new", spec);
    old.change(json!({"manifests": [a]}));
    old.ready();
    assert_eq!(maps("ahead"), before);
    new.change(json!({"suspend": false}));
    assert_picked_up(new, "ahead", &before);
}

#[test]
fn deleting_a_live_placements_work_deletes_nothing() {
    let placed = place("by-hand", listing(&two_maps("by-hand")));
    placed.ready();
    let before = maps("by-hand");
    // The agent may look at an object again after it has released it, but not every time.
    for _ in 0..8 {
        let work = placed.work("m1");
        FLEET.hub.kubectl(["delete", "works", "-A", "-l", "pennant.dev/placement=by-hand", "--wait=false"]).ok();
        FLEET.hub.wait_for("work", &m1().namespace, "by-hand", |new| {
            new["metadata"]["uid"] != work["metadata"]["uid"] && condition(new, "Ready")["status"] == "True"
        });
        assert_picked_up(placed, "by-hand", &before);
    }
}

#[test]
fn a_work_that_is_in_a_placements_way_leaves_it_their_common_objects() {
    let both = two_maps("in-the-way");
    let metadata = json!({"name": "in-the-way", "namespace": m1().namespace});
    FLEET.hub.create(&json!({"apiVersion": "multicluster.x-k8s.io/v1alpha1", "kind": "Work", "metadata": metadata,
        "spec": {"workload": {"manifests": both}}}));
    FLEET.hub.wait_condition("work", &m1().namespace, "in-the-way", "Ready");
    let before = maps("in-the-way");
    let placed = place("in-the-way", listing(&both[..1]));
    placed.says("WorkExists", "");
    FLEET.hub.delete("work", &m1().namespace, "in-the-way");
    assert_picked_up(placed, "in-the-way", &before[..1]);
}

/// Puts each in a source of its own, since together they do not fit into a placement.
fn publish(namespace: &str, name: &str, kind: &str, kilobytes: usize) -> Value {
    let mut object = config_map(namespace, &format!("{namespace}-{name}"), &"x".repeat(kilobytes * 1000));
    object["kind"] = json!(kind);
    let holder = format!("{namespace}-{name}-{kind}-{kilobytes}").to_lowercase();
    FLEET.hub.apply(&config_map("default", &holder, &object.to_string()));
    json!({"kind": "ConfigMap", "namespace": "default", "name": holder})
}

#[test]
fn a_misspelt_manifest_in_one_part_holds_pruning_in_another_until_the_placement_confirms_it() {
    m1().create_namespace("parts");
    let sources = |a, kind_of_b| {
        [
            publish("parts", "a", "ConfigMap", a),
            publish("parts", "b", kind_of_b, 160),
            publish("parts", "c", "ConfigMap", 200),
        ]
    };
    let placed = place("parts", json!({"clusterSelector": only_m1(), "manifestsFrom": sources(1000, "ConfigMap")}));
    placed.ready();
    let before = maps("parts");

    placed.change(json!({"manifestsFrom": sources(980, "ConfgMap")}));
    let held = FLEET.hub.wait_for("work", &m1().namespace, "parts.part-2", |work| {
        condition(work, "Ready")["reason"] == "RemovalHeld"
            && work["metadata"]["annotations"]["pennant.dev/clearance"].is_string()
            && message(work).contains("until ConfgMap parts/parts-b exists")
    });
    assert_eq!(maps("parts"), before);
    placed.confirm(&held);
    m1().wait_gone("cm", "parts", "parts-b");
}

#[test]
fn an_object_that_moves_between_parts_is_not_marked_to_be_kept() {
    m1().create_namespace("grown");
    let sources = |b| [publish("grown", "a", "ConfigMap", 600), publish("grown", "b", "ConfigMap", b)];
    let placed = place(
        "grown",
        json!({"clusterSelector": only_m1(), "manifestsFrom": sources(100), "policy": {"prune": "None"}}),
    );
    placed.ready();
    placed.change(json!({"manifestsFrom": sources(600)}));
    placed.ready();
    let has_moved = |object: &Value| object["metadata"]["ownerReferences"][0]["name"] == "grown.part-2";
    let moved = m1().wait_for("cm", "grown", "grown-b", has_moved);
    assert_eq!(moved["metadata"]["labels"].get("pennant.dev/keep"), None);
}
