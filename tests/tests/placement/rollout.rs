//! The pace of rollouts, on simulated members.

use pennant_testbed::{
    condition, consistently, eventually, holds,
    simulated::{BROKEN, State},
};
use serde_json::json;

use crate::scene::*;

#[track_caller]
fn stays_at(placed: Placed, revision: &str, clusters: &[String]) {
    let check = || {
        let history = SIMULATED.history(placed.name);
        let mut reached = history.reached(revision);
        reached.sort();
        holds(reached == clusters, format!("{reached:?}"))
    };
    eventually("the revision gets that far", check);
    consistently(A_WHILE, "the revision gets no further", check);
}

#[test]
fn a_bad_revision_stops_within_the_budget_and_the_fix_goes_to_the_broken_clusters_first() {
    let clusters = group("bad", 8);
    let placed = place("bad", for_group("bad", "1", json!({})));
    placed.has_outcomes(&["Complete"]);

    let bad = placed.release(BROKEN);
    let stopped = placed.has_problems(&[("bad-0", "Unavailable"), ("bad-1", "Unavailable")]);
    assert_eq!(stopped["status"]["clusters"], json!({"selected": 8, "updated": 2, "applied": 2, "available": 6}));
    assert_eq!(condition(&stopped, "Reconciling")["status"], "True");
    placed.change(json!({"rollout": {"progressDeadline": "1s"}}));
    let stalled = placed.says("ProgressDeadlineExceeded", "bad-0, bad-1 (each: 0 of 1 replicas are available)");
    assert_eq!(condition(&stalled, "Stalled")["status"], "True");

    // Four more clusters raise the budget to three. They get the last complete revision, all at once.
    SIMULATED.join_many("bad-new", 4, &[("group", "bad")]);
    placed.wait(|placement| placement["status"]["clusters"]["available"] == 10);
    stays_at(placed, &bad, &clusters[..2]);

    placed.change(json!({"rollout": {"progressDeadline": "10m", "maxUnavailable": 2}}));
    stays_at(placed, &placed.release("still broken"), &clusters[..2]);
    let fix = placed.release("2");
    assert_eq!(placed.ready()["status"]["clusters"]["updated"], 12);
    let history = SIMULATED.history("bad");
    assert!(history.reached(&fix)[..2].iter().all(|cluster| ["bad-0", "bad-1"].contains(cluster)));
    assert_eq!(history.among(&clusters).most_unavailable(), 2);
    let events = hub().list("events", "default");
    assert!(
        events
            .iter()
            .any(|event| event["involvedObject"]["name"] == "bad" && event["reason"] == "ProgressDeadlineExceeded")
    );
}

#[test]
fn stages_go_in_order_after_min_ready_and_soak() {
    let clusters = group("staged", 4);
    relabel(hub(), "staged-3", "tier", "canary");
    relabel(hub(), "staged-2", "tier", "early");
    let stages = |soak: &str| {
        let stage = |name| json!({"name": name, "clusterSelector": labelled("tier", name)});
        json!([stage("empty"), {"name": "canary", "clusterSelector": labelled("tier", "canary"), "soak": soak}, stage("early")])
    };
    let placed = place(
        "staged",
        for_group("staged", "1", json!({"maxUnavailable": "100%", "minReady": "1h", "stages": stages("1h")})),
    );
    let first = revision(&placed.says("RollingOut", "available on 1 of 4 connected clusters; at stage canary"));
    stays_at(placed, &first, &clusters[3..]);
    placed.change(json!({"rollout": {"minReady": "1s"}}));
    placed.says("Soaking", "stage canary is soaking");
    stays_at(placed, &first, &clusters[3..]);
    placed.change(json!({"rollout": {"stages": stages("1s")}}));
    placed.ready();
    assert_eq!(SIMULATED.history("staged").reached(&first)[..2], ["staged-3", "staged-2"]);

    // A canary that was failing before can prove nothing.
    placed.wait(|placement| placement["status"]["rollout"]["settledThrough"].is_string());
    SIMULATED.set("staged-3", State::Sick);
    placed.has_problems(&[("staged-3", "Unavailable")]);
    let second = placed.release("2");
    placed.says("StageUnavailable", "no cluster of stage canary is available");
    stays_at(placed, &second, &clusters[3..]);
    SIMULATED.set("staged-3", State::Healthy);
    placed.ready();
}

#[test]
fn a_cluster_that_goes_offline_keeps_its_slot_only_if_it_had_the_revision() {
    let clusters = group("offline", 4);
    let placed = place("offline", for_group("offline", "1", json!({"maxUnavailable": 1})));
    placed.wait(|placement| placement["status"]["rollout"]["settledThrough"].is_string());
    SIMULATED.set("offline-0", State::Offline);
    let cutting = placed.release("2");
    placed.has_problems(&[("offline-0", "Disconnected")]);
    stays_at(placed, &cutting, &clusters[..1]);

    SIMULATED.set("offline-1", State::Sick);
    placed.has_problems(&[("offline-0", "Disconnected"), ("offline-1", "Unavailable")]);
    let next = placed.release("3");
    stays_at(placed, &next, &clusters[1..]);
    SIMULATED.set("offline-1", State::Healthy);
    let ready = placed.says("Available", "available on 3 clusters; 1 more offline");
    assert_eq!(ready["status"]["clusters"], json!({"selected": 4, "updated": 3, "applied": 3, "available": 3}));
    placed.has_problems(&[("offline-0", "Disconnected")]);

    SIMULATED.set("offline-0", State::Healthy);
    placed.wait(|placement| {
        placement["status"]["clusters"]["available"] == 4 && placement["status"]["clusters"]["applied"] == 4
    });
}

#[test]
fn a_policy_alone_goes_out_at_once_but_one_that_comes_with_content_waits_for_it() {
    let clusters = group("policy", 3);
    let placed = place("policy", for_group("policy", "1", json!({"maxUnavailable": 1})));
    placed.ready();
    let drifts = || placed.works().iter().map(|work| work["spec"]["policy"]["drift"].clone()).collect::<Vec<_>>();

    placed.change(json!({"manifests": [config_map("default", "policy", BROKEN)], "policy": {"drift": "Report"}}));
    let bad = revision(&placed.has_problems(&[("policy-0", "Unavailable")]));
    assert_eq!(drifts(), ["Report", "Repair", "Repair"]);

    clusters.iter().for_each(|cluster| SIMULATED.set(cluster, State::Mute));
    placed.change(json!({"policy": {"deletion": "None"}}));
    eventually("every Work has the policy", || holds(drifts() == ["Report"; 3], json!(drifts())));
    stays_at(placed, &bad, &clusters[..1]);
}

#[test]
fn a_suspended_placement_changes_nothing_and_a_preview_is_not_paced() {
    let clusters = group("paused", 3);
    let mut spec = for_group("paused", BROKEN, json!({"maxUnavailable": 1}));
    spec["suspend"] = true.into();
    let placed = place("paused", spec);
    let only = revision(&placed.says("Suspended", "unset spec.suspend"));
    stays_at(placed, &only, &[]);

    placed.change(json!({"suspend": false, "policy": {"preview": true}}));
    placed.says("Preview", "nothing is applied");
    placed.wait_for_works(clusters.len());

    placed.change(json!({"policy": {"preview": false}}));
    placed.has_problems(&[("paused-0", "Unavailable"), ("paused-1", "Preview"), ("paused-2", "Preview")]);
    placed.change(json!({"suspend": true}));
    placed.says("Suspended", "");
    relabel(hub(), "paused-2", "group", "other");
    consistently(A_WHILE, "no cluster is removed", || holds(placed.works().len() == 3, placed.works().len()));
    placed.change(json!({"suspend": false}));
    placed.wait_for_works(2);
}

#[test]
fn a_policy_that_comes_with_a_missing_source_waits_for_it() {
    let cluster = &group("awaiting", 1)[0];
    let placed = place("awaiting", for_group("awaiting", "1", json!({})));
    placed.ready();
    let policy = |field: &str| placed.work(cluster)["spec"]["policy"][field].take();
    let source = json!([{"kind": "ConfigMap", "namespace": "default", "name": "awaited"}]);
    placed.change(json!({"manifestsFrom": source, "policy": {"prune": "All"}}));
    placed.says("SourceMissing", "");
    consistently(A_WHILE, "the policy waits", || holds(policy("prune") == "Created", policy("prune")));

    // A policy that changes alone still goes out at once.
    placed.change(json!({"policy": {"drift": "Report"}}));
    eventually("the policy arrives", || holds(policy("drift") == "Report", policy("drift")));
}
