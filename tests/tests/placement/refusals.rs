//! Placements that cannot work say why, and change nothing.

use pennant_testbed::{condition, registration};
use serde_json::json;

use crate::scene::*;

#[test]
fn the_schema_refuses_what_it_can_and_names_the_fix() {
    let all = json!({"matchLabels": {}});
    for (name, spec, fix) in [
        ("a", json!({"clusterSelector": {}}), "{matchLabels: {}} selects everything"),
        ("a", json!({}), "clusterSelector: Required"),
        ("a", json!({"clusterSelector": all, "rollout": {"maxUnavailable": "2"}}), "a count without quotes"),
        ("a", json!({"clusterSelector": all, "rollout": {"minReady": "1d"}}), "a day is 24h"),
        ("a", json!({"clusterSelector": all, "overrides": [{"patch": [{"op": "move", "path": "/a"}]}]}), "give from"),
        (
            "a",
            json!({"clusterSelector": all, "manifestsFrom": [{"kind": "Pod", "namespace": "a", "name": "a"}]}),
            "ConfigMap",
        ),
        ("a.part-2", json!({"clusterSelector": all}), "does not end in .part-NUMBER"),
        (&"a".repeat(64), json!({"clusterSelector": all}), "at most 63 characters"),
    ] {
        let error = hub().try_create(&placement(name, spec)).unwrap_err();
        assert!(error.message.contains(fix), "{error}");
    }
}

#[test]
fn a_spec_that_is_wrong_otherwise_stalls_and_leaves_the_works_alone() {
    let cluster = &group("invalid", 1)[0];
    let good = for_group("invalid", "1", json!({}));
    let placed = place("invalid", good.clone());
    placed.ready();
    let before = placed.work(cluster)["metadata"].take();
    let patch = |value| json!([{"patch": [{"op": "add", "path": "/a", "value": value}]}]);
    for (field, value, reason, cause) in [
        (
            "manifests",
            json!([{"kind": "A", "apiVersion": "v1"}]),
            "InvalidSpec",
            "spec.manifests[0]: the manifest has no metadata.name",
        ),
        (
            "manifests",
            json!([config_map("a", "a", "1"), config_map("a", "a", "2")]),
            "InvalidSpec",
            "ConfigMap a/a is in manifests",
        ),
        ("clusterSelector", labelled("group", "not valid"), "InvalidSpec", "spec.clusterSelector: \"not valid\""),
        (
            "overrides",
            patch(json!("$(cluster.nmae)")),
            "InvalidSpec",
            "spec.overrides[0].patch[0]: $(cluster.nmae) is unknown",
        ),
        (
            "policy",
            json!({"health": [{"kind": "A", "healthy": "a +"}]}),
            "InvalidSpec",
            "spec.policy.health[0].healthy",
        ),
        ("overrides", patch(json!(null)), "InvalidSpec", "give a value"),
        ("resourceSelectors", namespace_selector("pennant-system"), "InvalidSpec", "never copied"),
        ("resourceSelectors", json!([{"kind": "Deployment"}]), "SourceMissing", "it has group \"apps\", version v1"),
        (
            "resourceSelectors",
            json!([{"kind": "Secret", "namespace": "nowhere"}]),
            "SourceMissing",
            "Namespace nowhere",
        ),
    ] {
        let mut spec = good.clone();
        spec[field] = value;
        hub().patch("crp", "", "invalid", &json!([{"op": "replace", "path": "/spec", "value": spec}]));
        let refused = placed.says(reason, cause);
        assert_eq!(condition(&refused, "Stalled")["status"] == "True", reason == "InvalidSpec");
    }
    let after = placed.work(cluster)["metadata"].take();
    assert_eq!((&after["uid"], &after["generation"]), (&before["uid"], &before["generation"]));
}

#[test]
fn a_placement_without_a_cluster_to_deliver_to_says_so() {
    let placed = place("nobody", for_group("nobody", "1", json!({})));
    let lonely = placed.says("NoClusters", "no cluster matches group=nobody");
    assert_eq!(
        lonely["spec"]["rollout"],
        json!({"maxUnavailable": "25%", "minReady": "0s", "progressDeadline": "10m"})
    );
    hub().create(&registration("absent", &[("group", "nobody")]));
    placed.says("NoClusterConnected", "absent");
    group("nobody", 1);
    placed.says("Available", "1 more offline");
    placed.has_problems(&[("absent", "NotJoined")]);
}

#[test]
fn a_work_of_the_same_name_is_left_to_its_author() {
    let cluster = &group("taken", 1)[0];
    let home = format!("pennant-member-{cluster}");
    hub().create(&json!({"apiVersion": "multicluster.x-k8s.io/v1alpha1", "kind": "Work",
        "metadata": {"name": "taken", "namespace": home}, "spec": {"workload": {"manifests": [config_map("default", "mine", "1")]}}}));
    let placed = place("taken", for_group("taken", "1", json!({})));
    placed.says("WorkExists", "was not written by this placement");
    assert_eq!(contents(&placed.work(cluster)), ["ConfigMap/mine"]);

    hub().delete("work", &home, "taken");
    placed.ready();
}

#[test]
fn an_edit_or_a_deletion_of_a_placements_work_is_undone() {
    let home = format!("pennant-member-{}", group("edited", 1)[0]);
    place("edited", for_group("edited", "1", json!({}))).ready();
    hub().patch("work", &home, "edited", &json!({"spec": {"workload": {"manifests": []}}}));
    let restored = hub().wait_for("work", &home, "edited", |work| contents(work) == ["ConfigMap/edited"]);
    hub().delete("work", &home, "edited");
    hub().wait_for("work", &home, "edited", |work| work["metadata"]["uid"] != restored["metadata"]["uid"]);
}
