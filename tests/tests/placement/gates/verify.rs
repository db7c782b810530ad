//! Stages that a query must vouch for.

use pennant_testbed::{
    condition, registration,
    simulated::{ROWS, State},
};
use serde_json::{Value, json};

use super::{set, stage, states, window_in};
use crate::scene::*;

/// For simulated members, each of which has [`ROWS`] pods.
fn expecting(total: usize) -> Value {
    json!({"resources": [{"resource": "pods", "expect": format!("total == {total}")}]})
}

fn verification(placement: &Value) -> &Value {
    &placement["status"]["rollout"]["verification"]
}

#[test]
fn a_soak_starts_again_when_the_query_is_not_satisfied_and_a_failure_names_the_rows() {
    let simulated = &group("soaked", 1)[0];
    member().create_namespace("soaked");
    let alarms = json!({"resource": "configmaps", "where": "object.metadata.name == 'alarm'", "expect": "total == 0"});
    let rollout = |soak: &str, deadline: &str| {
        let fields = json!({"soak": soak, "verify": {"namespaces": ["soaked"], "resources": [alarms]}});
        json!({"stages": [stage("canary", "eu-1", fields)], "progressDeadline": deadline})
    };
    let mut spec = for_group("soaked", "1", rollout("1h", "1h"));
    spec["clusterSelector"] =
        json!({"matchExpressions": [{"key": "pennant.dev/cluster", "operator": "In", "values": ["eu-1", simulated]}]});
    let placed = place("soaked", spec);
    let soaking = placed.says("Verifying", "passes if it stays satisfied until");
    assert_eq!(states(&soaking), ["Verifying", "Pending"]);
    assert!(soaking["status"]["stages"][0]["until"].is_string());

    member().create(&config_map("soaked", "alarm", "1"));
    let broken = placed.says("Verifying", "expected total == 0, total is 1; configmaps: eu-1 soaked/alarm");
    assert!(verification(&broken)["satisfiedSince"].is_null());
    member().delete("cm", "soaked", "alarm");
    let again = placed.says("Verifying", "passes if it stays satisfied until");
    assert_ne!(verification(&again)["satisfiedSince"], verification(&soaking)["satisfiedSince"]);

    // Whoever can write queries cannot have this one ask something easier.
    member().create(&config_map("soaked", "alarm", "1"));
    placed.says("Verifying", "soaked/alarm");
    hub().patch("mcq", "pennant-fleet", "verify.soaked", &json!({"spec": {"namespaces": ["default"]}}));
    hub().wait_for("mcq", "pennant-fleet", "verify.soaked", |query| query["spec"]["namespaces"] == json!(["soaked"]));

    placed.change(json!({"rollout": rollout("1s", "1ms")}));
    let failed = placed.says("VerificationFailed", "failed its verification: configmaps: expected total == 0");
    assert!(message(&failed).contains("eu-1 soaked/alarm") && message(&failed).contains("pennant retry soaked"));
    assert_eq!(condition(&failed, "Stalled")["status"], "True");
    assert_eq!(states(&failed), ["Failed", "Pending"]);
    hub().wait_gone("mcq", "pennant-fleet", "verify.soaked");

    member().delete("cm", "soaked", "alarm");
    placed.change(json!({"rollout": rollout("1s", "1h")}));
    placed.says("VerificationFailed", "");
    placed.keeps_from(simulated, &revision(&failed));
    hub().pennant(["retry", "soaked"]).ok();
    assert_eq!(states(&placed.ready()), ["Complete"; 2]);
    hub().wait_gone("mcq", "pennant-fleet", "verify.soaked");
}

#[test]
fn the_last_stage_is_verified_too_and_no_missing_or_silent_cluster_passes() {
    group("missed", 1);
    hub().create(&registration("missed-away", &[("group", "missed")]));
    let rollout = |soak: &str, max_missing: usize| {
        let mut verify = expecting(ROWS);
        verify["maxMissing"] = max_missing.into();
        json!({"stages": [{"name": "all", "clusterSelector": {"matchLabels": {}}, "soak": soak, "verify": verify}]})
    };
    let placed = place("missed", for_group("missed", "1", rollout("0s", 0)));
    let waiting = placed.says("Verifying", "there is no answer from missed-away");
    assert_eq!(condition(&waiting, "Available")["status"], "True");
    placed.change(json!({"rollout": {"progressDeadline": "1ms"}}));
    placed.says("VerificationFailed", "cannot be verified: there is no answer from missed-away");

    // The answer of a member that has gone silent still stands when the soak ends.
    placed.change(json!({"rollout": {"progressDeadline": "1h", "stages": rollout("1h", 1)["stages"]}}));
    placed.says("Verifying", "passes if it stays satisfied");
    SIMULATED.set("missed-0", State::Mute);
    placed.change(json!({"rollout": rollout("1ms", 1)}));
    let unanswered = placed.says("Verifying", "there is no answer from missed-0");
    assert!(unanswered["status"]["rollout"]["settledThrough"].is_null());
    SIMULATED.set("missed-0", State::Healthy);
    assert!(placed.ready()["status"]["rollout"]["settledThrough"].is_string());
}

#[test]
fn a_mistake_in_verify_stops_the_placement_before_it_delivers() {
    group("misspelt-verify", 1);
    let rollout = |verify: Value| json!({"stages": [stage("canary", "misspelt-verify-0", json!({"verify": verify}))]});
    let pods = |fields: Value| json!({"resources": [fields]});
    let placed =
        place("misspelt-verify", for_group("misspelt-verify", "1", rollout(pods(json!({"resource": "pods"})))));
    placed.says("InvalidSpec", "spec.rollout.stages[0].verify.resources: none has an expect");
    placed.change(json!({"rollout": rollout(pods(json!({"resource": "pods", "expect": "totl == 0"})))}));
    placed.says("InvalidSpec", "stages[0].verify.resources[0].expect: at position 1: there is no variable totl");
    assert!(placed.works().is_empty());
    placed.change(json!({"rollout": rollout(expecting(ROWS))}));
    placed.ready();
}

#[test]
fn a_failed_verification_is_rolled_back_past_every_gate() {
    group("refuted", 2);
    let rollout = |total: usize| {
        let canary = stage("canary", "refuted-0", json!({"approval": "Manual", "verify": expecting(total)}));
        json!({"stages": [canary], "onFailure": "RollBack"})
    };
    let placed = place("refuted", for_group("refuted", "1", rollout(ROWS)));
    placed.approve("canary");
    let good = revision(&placed.wait(|placement| placement["status"]["history"][0]["outcome"] == "Complete"));

    placed.change(json!({"rollout": rollout(0)}));
    let bad = placed.release("2");
    placed.approve("canary");
    let digest = placed.says("Verifying", "expected total == 0")["status"]["digest"].take();
    set(hub(), "refuted-0", json!({"maintenanceWindows": window_in(3)}));
    placed.change(json!({"rollout": {"progressDeadline": "1ms"}}));
    let undone = placed.says("RolledBack", "available on 2 of 2 connected clusters. The cause: VerificationFailed");
    assert_eq!(states(&undone), ["Complete"; 2]);
    assert_eq!(placed.revisions_on("refuted-0"), [good]);
    assert_eq!(SIMULATED.history("refuted").reached(&bad), ["refuted-0"]);
    hub().wait_gone("mcq", "pennant-fleet", "verify.refuted");

    // The same content under a new history number needs a new approval.
    hub().pennant(["retry", "refuted"]).ok();
    assert_ne!(placed.says("AwaitingApproval", "")["status"]["digest"], digest);
}
