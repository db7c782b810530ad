//! Large losses that nobody spelled out wait for a person. Small and deliberate ones do not.

use pennant_testbed::{condition, consistently, eventually, holds};
use serde_json::{Value, json};

use crate::scene::*;

fn documents(numbers: std::ops::Range<usize>) -> String {
    numbers
        .map(|number| config_map("default", &format!("map-{number}"), "1").to_string())
        .collect::<Vec<_>>()
        .join("\n---\n")
}

/// A placement for one simulated cluster, with the files in a ConfigMap of its own name.
fn place_files(name: &str, files: Value, confirm: Value) -> Placed<'_> {
    group(name, 1);
    write_files(name, files);
    let source = json!([{"kind": "ConfigMap", "namespace": "default", "name": name}]);
    let placed = place(
        name,
        json!({"clusterSelector": labelled("group", name), "manifestsFrom": source, "confirmRemoval": confirm}),
    );
    placed.ready();
    placed
}

fn write_files(name: &str, files: Value) {
    hub().apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "default"}, "data": files}));
}

/// A placement for one simulated cluster, of fifteen labelled ConfigMaps in a hub namespace of its own name.
fn place_labelled(name: &str) -> Placed<'_> {
    group(name, 1);
    hub().create(&namespace(name));
    for number in 0..15 {
        let mut object = config_map(name, &format!("map-{number}"), "1");
        object["metadata"]["labels"] = json!({"app": "shop"});
        hub().create(&object);
    }
    let placed =
        place(name, json!({"clusterSelector": labelled("group", name), "resourceSelectors": selecting(name, "shop")}));
    placed.ready();
    placed
}

fn selecting(namespace: &str, app: &str) -> Value {
    json!([{"kind": "ConfigMap", "namespace": namespace, "labelSelector": labelled("app", app)}])
}

fn delivered(placed: Placed) -> usize {
    contents(&placed.work(&format!("{}-0", placed.name))).len()
}

#[track_caller]
fn wait_delivered(placed: Placed, count: usize) {
    eventually("the Work follows", || holds(delivered(placed) == count, delivered(placed)));
}

#[test]
fn a_file_that_is_cut_short_is_held_until_that_very_loss_is_confirmed() {
    let placed = place_files("cut", json!({"all": documents(0..60)}), json!({}));
    write_files("cut", json!({"all": documents(0..3)}));
    let first =
        placed.says("RemovalHeld", "lost 57 of 60 objects. The clusters would lose 57 objects: ConfigMap default/map-");
    assert_eq!((delivered(placed), &condition(&first, "Stalled")["status"]), (60, &json!("True")));
    placed.confirm(&first);
    wait_delivered(placed, 3);

    write_files("cut", json!({"all": documents(0..60)}));
    wait_delivered(placed, 60);
    write_files("cut", json!({"all": documents(0..3)}));
    placed.says("RemovalHeld", "57 of 60");
    write_files("cut", json!({"all": documents(0..60)}));
    placed.ready();
    assert_eq!(delivered(placed), 60);
}

#[test]
fn a_file_that_is_emptied_is_a_failed_source() {
    let placed = place_files("emptied", json!({"a": documents(0..4), "b": documents(4..5)}), json!({}));
    write_files("emptied", json!({"a": documents(0..4), "b": ""}));
    let held = placed.says("SourceInvalid", "key b holds no manifests any more");
    assert_eq!(delivered(placed), 5);
    placed.confirm(&held);
    wait_delivered(placed, 4);
}

#[test]
fn one_object_of_five_is_pruned_unasked() {
    let placed = place_files("one-less", json!({"all": documents(0..5)}), json!({}));
    write_files("one-less", json!({"all": documents(0..4)}));
    wait_delivered(placed, 4);
}

#[test]
fn always_holds_one_object_and_never_holds_none() {
    let placed = place_files("always", json!({"all": documents(0..9)}), json!({"objects": "Always"}));
    write_files("always", json!({"all": documents(0..8)}));
    placed.says("RemovalHeld", "would lose 1 object: ConfigMap default/map-8");
    placed.change(json!({"confirmRemoval": {"objects": "Never"}}));
    write_files("always", json!({"all": documents(0..1)}));
    wait_delivered(placed, 1);
}

#[test]
fn objects_that_are_taken_out_of_the_spec_are_pruned_unasked() {
    let placed = place_labelled("spelled-out");
    let inline =
        |count| (0..count).map(|number| config_map("default", &format!("map-{number}"), "1")).collect::<Vec<_>>();
    placed.change(json!({"manifests": inline(15)}));
    wait_delivered(placed, 30);
    placed.change(json!({"manifests": inline(1), "resourceSelectors": null}));
    wait_delivered(placed, 1);
}

#[test]
fn a_misspelt_resource_selector_is_held() {
    let placed = place_labelled("misspelt");
    placed.change(json!({"resourceSelectors": selecting("misspelt", "shpo")}));
    let held =
        placed.says("RemovalHeld", "an edited resource selector matches nothing. The clusters would lose 15 objects");
    assert_eq!(delivered(placed), 15);
    placed.confirm(&held);
    wait_delivered(placed, 0);
}

#[test]
fn losses_that_arrive_one_by_one_are_held_together() {
    let placed = place_labelled("one-by-one");
    hub().delete("cm", "one-by-one", "map-0");
    placed.says("RollingOut", "waiting 5 s for more");
    (1..15).for_each(|number| hub().delete("cm", "one-by-one", &format!("map-{number}")));
    placed.says("RemovalHeld", "15 of 15");
    assert_eq!(delivered(placed), 15);
}

#[test]
fn a_namespace_that_is_made_anew_is_held_although_overrides_move_its_objects() {
    group("renamed", 1);
    hub().create(&namespace("renamed"));
    hub().create(&config_map("renamed", "settings", "1"));
    let set = |kind: &str, path: &str| json!({"target": {"kind": kind}, "patch": [{"op": "add", "path": path, "value": "renamed-prod"}]});
    let overrides = [set("Namespace", "/metadata/name"), set("ConfigMap", "/metadata/namespace")];
    let spec = json!({"clusterSelector": labelled("group", "renamed"), "resourceSelectors": namespace_selector("renamed"), "overrides": overrides});
    let placed = place("renamed", spec);
    placed.ready();
    hub().delete("ns", "", "renamed");
    hub().wait_gone("ns", "", "renamed");
    hub().create(&namespace("renamed"));
    placed.says("SourceMissing", "Namespace renamed was made anew");
    assert_eq!(delivered(placed), 2);
}

#[test]
fn a_cluster_selector_that_is_edited_to_match_nothing_is_held() {
    group("typo", 2);
    let placed = place("typo", for_group("typo", "1", json!({})));
    placed.ready();
    placed.change(json!({"clusterSelector": labelled("group", "tpyo")}));
    let held = placed.says("RemovalHeld", "2 of 2 clusters stopped matching");
    consistently(A_WHILE, "the Works stay", || holds(placed.works().len() == 2, placed.works().len()));
    placed.confirm(&held);
    placed.wait_for_works(0);
}

#[test]
fn always_holds_a_single_cluster() {
    let clusters = group("single", 3);
    let mut spec = for_group("single", "1", json!({}));
    spec["confirmRemoval"] = json!({"clusters": "Always"});
    let placed = place("single", spec);
    placed.ready();
    relabel(hub(), &clusters[0], "group", "other");
    placed.confirm(&placed.says("RemovalHeld", "1 of 3"));
    placed.wait_for_works(2);
}

#[test]
fn helms_hooks_are_left_out_and_named() {
    let hook = |name: &str, when: &str| json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "annotations": {"helm.sh/hook": when}}});
    let files = json!({"all": documents(0..1), "wipe": hook("wipe", "pre-delete").to_string(), "test": hook("test", "test").to_string()});
    let placed = place_files("hooks", files, json!({}));
    placed.says("Available", "left out, as Helm hooks: Pod test, Pod wipe");
    assert_eq!(delivered(placed), 1);
}

#[test]
fn dropping_the_default_namespace_is_a_loss_of_what_names_no_other() {
    group("homeless", 1);
    let homeless = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}});
    let placed = place(
        "homeless",
        json!({
            "clusterSelector": labelled("group", "homeless"), "confirmRemoval": {"objects": "Always"},
            "defaultNamespace": "shop", "manifests": [namespace("shop"), homeless, config_map("other", "b", "1")],
        }),
    );
    placed.ready();
    placed.change(json!({"defaultNamespace": null}));
    placed.says("RemovalHeld", "would lose 1 object: ConfigMap shop/a.");
}
