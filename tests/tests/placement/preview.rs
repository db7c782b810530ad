//! A preview changes nothing on a member, and leaves nothing undone afterwards.

use pennant_testbed::{condition, consistently, holds};
use serde_json::{Value, json};

use crate::scene::*;

/// A source with one ConfigMap that fills most of a Work.
fn large(name: &str) -> Value {
    let manifest = config_map("shrink", name, &"x".repeat(700_000));
    hub().apply(&config_map("default", &format!("shrink-{name}"), &manifest.to_string()));
    json!({"kind": "ConfigMap", "namespace": "default", "name": format!("shrink-{name}")})
}

#[test]
fn a_preview_of_less_content_or_fewer_clusters_deletes_nothing_until_it_ends() {
    member().create_namespace("shrink");
    let sources = ["one", "two"].map(large);
    let placed = place("shrink", json!({"clusterSelector": only_member(), "manifestsFrom": sources}));
    placed.ready();
    let survivors = || (placed.works().len(), uids(member(), &["cm"], "shrink").len());
    assert_eq!(survivors(), (2, 2));

    placed.change(json!({"manifestsFrom": [sources[0]], "policy": {"preview": true}}));
    hub().wait_for("work", &member().namespace, "shrink.part-2", |work| {
        condition(work, "Applied")["message"].to_string().contains("pruning would delete ConfigMap shrink/two")
    });
    placed.change(json!({"clusterSelector": labelled("pennant.dev/cluster", "typo")}));
    placed.says("NoClusters", "");
    consistently(A_WHILE, "nothing is deleted", || holds(survivors() == (2, 2), json!(survivors())));

    placed.change(json!({"clusterSelector": only_member(), "policy": {"preview": false}}));
    hub().wait_gone("work", &member().namespace, "shrink.part-2");
    placed.ready();
    assert_eq!(survivors(), (1, 1));
}

#[test]
fn deletion_follows_the_placements_policy_and_not_a_preview_that_its_work_still_holds() {
    let placements = ["previewed", "previewing"].map(|name| {
        let manifests = |map| json!([namespace(name), config_map(name, map, "1")]);
        let placed = place(name, json!({"clusterSelector": only_member(), "manifests": manifests("live")}));
        placed.ready();
        placed.change(json!({"manifests": manifests("never"), "policy": {"preview": true}}));
        placed.has_problems(&[("eu-1", "Preview")]);
        placed
    });
    placements[0].change(json!({"suspend": true, "policy": {"preview": false}}));
    placements[0]
        .wait(|placement| placement["status"]["problems"].to_string().contains("until the rollout reaches it"));
    let mark = member().audit_mark();
    placements.iter().for_each(|placed| placed.delete());
    placements.iter().for_each(|placed| hub().wait_gone("crp", "", placed.name));
    assert_eq!(placements.map(|placed| uids(member(), &["cm"], placed.name).len()), [0, 1]);
    let writes = member().pennant_writes_since(mark);
    assert!(!writes.iter().any(|write| write.name == "never"), "{writes:?}");
}
