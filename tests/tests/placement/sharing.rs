//! Placements that share a cluster, and must not hold each other up.

use pennant_testbed::{Fleet, InTurns};
use serde_json::{Value, json};

use crate::scene::*;

static TWO_MEMBERS: InTurns<Fleet> = InTurns::new(|| Fleet::with().hub_member("m1").member("m2").start());

fn everywhere() -> Value {
    json!({"matchLabels": {}})
}

#[test]
fn placements_with_different_first_clusters_can_change_an_object_that_they_share() {
    let fleet = TWO_MEMBERS.take();
    let shared = |version: &str| {
        let mut shared = namespace("shared");
        shared["metadata"]["labels"] = json!({"version": version});
        shared
    };
    let placements = ["m1", "m2"].map(|first| {
        let stages = json!([{"name": "canary", "clusterSelector": labelled("pennant.dev/cluster", first)}]);
        Placed::on(
            &fleet.hub,
            first,
            json!({"clusterSelector": everywhere(), "manifests": [shared("1")], "rollout": {"stages": stages}}),
        )
    });
    placements.iter().for_each(|placed| drop(placed.ready()));

    // Each reaches its first cluster before the other has changed there.
    placements[0].change(json!({"manifests": [shared("2")]}));
    placements[0].has_problems(&[("m1", "Conflict")]);
    placements[1].change(json!({"manifests": [shared("2")]}));
    placements.iter().for_each(|placed| drop(placed.ready()));
    for member in &fleet.members {
        assert_eq!(member.get("ns", "", "shared")["metadata"]["labels"]["version"], "2");
    }
}

#[test]
fn a_placement_with_a_missing_source_holds_up_only_what_it_may_replace() {
    let fleet = TWO_MEMBERS.take();
    let hub = &fleet.hub;
    let faulty = |name| {
        let source = json!([{"kind": "ConfigMap", "namespace": "default", "name": "misspelt"}]);
        let placed = Placed::on(hub, name, json!({"clusterSelector": everywhere(), "manifestsFrom": source}));
        placed.says("SourceMissing", "");
        placed
    };
    let sound = |name| {
        let spec = json!({"clusterSelector": everywhere(), "manifests": [config_map("default", name, "1")]});
        let placed = Placed::on(hub, name, spec);
        placed.ready();
        placed
    };
    let exists = |name| fleet.member("m2").find("cm", "default", name).is_some();

    let renamed = sound("renamed");
    let successor = faulty("successor");
    let unrelated = sound("unrelated");
    renamed.delete();
    unrelated.delete();
    hub.wait_gone("crp", "", "unrelated");
    renamed.says("Deleting", "until placement successor has reached");
    assert_eq!([exists("renamed"), exists("unrelated")], [true, false]);
    successor.delete();
    hub.wait_gone("crp", "", "renamed");
}
