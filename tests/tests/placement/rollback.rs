//! History, and the ways back to an earlier revision, on simulated members.

use pennant_testbed::{
    condition, consistently, eventually, holds,
    simulated::{BROKEN, State},
};
use serde_json::{Value, json};

use crate::{diff::diff, played::mute_group, scene::*};

impl Placed<'_> {
    /// Waits until the history has these outcomes, newest first.
    #[track_caller]
    pub fn has_outcomes(self, expected: &[&str]) -> Value {
        self.wait(|placement| {
            let history = placement["status"]["history"].as_array().into_iter().flatten();
            history.map(|entry| entry["outcome"].as_str().unwrap()).eq(expected.iter().copied())
        })
    }

    /// Waits until every connected cluster is back, and available.
    #[track_caller]
    pub fn is_rolled_back(self, from: u32, to: u32) -> Value {
        self.wait(|placement| {
            message(placement).contains(&format!("revision {from} is rolled back to {to},"))
                && condition(placement, "Available")["status"] == "True"
        })
    }

    /// What the ConfigMap of [`for_group`] holds for each cluster that has a Work.
    pub fn values(self) -> Vec<Value> {
        self.works().iter().map(|work| work["spec"]["workload"]["manifests"][0]["data"]["k"].clone()).collect()
    }

    #[track_caller]
    pub fn has_values(self, expected: &[&str]) {
        eventually("the clusters have those values", || holds(self.values() == expected, json!(self.values())));
    }
}

#[test]
fn a_failed_revision_is_rolled_back_until_a_retry_or_new_content() {
    let clusters = group("undone", 4);
    let placed = place("undone", for_group("undone", "1", json!({"maxUnavailable": 2, "onFailure": "RollBack"})));
    placed.has_outcomes(&["Complete"]);
    let bad = placed.release(BROKEN);
    placed.has_problems(&[("undone-0", "Unavailable"), ("undone-1", "Unavailable")]);
    placed.change(json!({"rollout": {"progressDeadline": "1s"}}));

    let back = placed.is_rolled_back(2, 1);
    assert_eq!(placed.values(), ["1"; 4]);
    assert_eq!(back["spec"]["manifests"][0]["data"]["k"], BROKEN);
    let [ready, stalled] = ["Ready", "Stalled"].map(|type_| condition(&back, type_));
    assert_eq!([&ready["status"], &stalled["status"], &stalled["reason"]], ["False", "True", "RolledBack"]);
    let blames = |cluster| message(&back).contains(&format!("{cluster} after 1s: 0 of 1 replicas are available"));
    assert!(clusters[..2].iter().any(blames), "{back}");
    let marks: Vec<_> = placed.works().iter().map(|work| work["spec"]["workload"]["rollback"] == true).collect();
    assert_eq!(marks, [true, true, false, false]);
    assert_eq!(placed.work(&clusters[2])["metadata"]["generation"], 1);
    let table = hub().pennant(["history", "undone"]).ok();
    assert!(table.contains("Failed     ProgressDeadlineExceeded") && table.contains("in force"), "{table}");
    let foreseen = |value| diff(&[placement("undone", for_group("undone", value, json!({})))]);
    foreseen(BROKEN).says("this is revision 2, which stays rolled back to 1 until `pennant retry undone`");
    assert_eq!(foreseen("2").report["holds"], json!([]));

    hub().pennant(["retry", "undone"]).ok();
    let again = placed.is_rolled_back(3, 1);
    assert_eq!(again["status"]["history"][0]["revision"], *bad);

    placed.change(json!({"rollout": {"progressDeadline": "10m"}}));
    placed.release("2");
    assert!(placed.has_outcomes(&["Complete", "Failed", "Failed", "Complete"])["status"]["rollback"].is_null());
    assert_eq!(placed.values(), ["2"; 4]);
    assert!(placed.works().iter().all(|work| work["spec"]["workload"]["rollback"].is_null()));
    assert_eq!(SIMULATED.history("undone").most_unavailable(), 2);
}

#[test]
fn what_a_member_reports_as_final_rolls_back_at_once_and_a_first_revision_halts() {
    let cluster = &mute_group("final", 1)[0];
    let placed = place("final", for_group("final", "1", json!({"onFailure": "RollBack"})));
    let work = placed.at(cluster);
    work.report("HookFailed", "the migration failed");
    assert!(placed.has_outcomes(&["Failed"])["status"]["rollback"].is_null());
    work.report("Available", "");
    placed.has_outcomes(&["Complete"]);

    for (number, reason) in (2..).zip(["HookFailed", "RenderFailed", "CutOff"]) {
        placed.release(reason);
        placed.has_values(&[reason]);
        work.report(reason, "it went wrong");
        placed.says("RolledBack", &format!("{reason} on final-0: it went wrong"));
        placed.has_values(&["1"]);
        work.report("Available", "");
        placed.is_rolled_back(number, 1);
    }
}

#[test]
fn a_cluster_that_was_failing_or_is_silent_or_too_old_rolls_nothing_back() {
    let clusters = group("blameless", 3);
    let rollout = json!({"maxUnavailable": 3, "onFailure": "RollBack"});
    let placed = place("blameless", for_group("blameless", "1", rollout));
    placed.has_outcomes(&["Complete"]);
    SIMULATED.set(&clusters[0], State::Sick);
    placed.has_problems(&[("blameless-0", "Unavailable")]);
    clusters.iter().for_each(|cluster| SIMULATED.set(cluster, State::Mute));

    placed.release("2");
    placed.has_values(&["2"; 3]);
    placed.at(&clusters[0]).report("HookFailed", "as before");
    placed.at(&clusters[1]).report("AgentTooOld", "upgrade it");
    placed.change(json!({"rollout": {"progressDeadline": "1s"}}));
    placed.says("ProgressDeadlineExceeded", "");
    consistently(A_WHILE, "the revision stays", || holds(placed.values() == ["2"; 3], json!(placed.values())));
}

#[test]
fn a_rollback_by_hand_skips_the_stages_and_takes_healthy_clusters_within_the_budget() {
    let clusters = group("by-hand", 3);
    let placed = place("by-hand", for_group("by-hand", "1", json!({"maxUnavailable": 1})));
    placed.has_outcomes(&["Complete"]);
    let refusal = hub().pennant(["rollback", "by-hand"]).fails();
    assert!(refusal.contains("no earlier revision"), "{refusal}");
    placed.release("2");
    placed.has_outcomes(&["Complete"; 2]);
    placed.release("3");
    placed.has_outcomes(&["Complete"; 3]);
    let canary =
        json!({"name": "canary", "clusterSelector": labelled("pennant.dev/cluster", &clusters[2]), "soak": "1h"});
    placed.change(json!({"rollout": {"stages": [canary]}}));

    for (args, words) in [(["by-hand", "--to=7"], "only 2, 1"), (["by-hnad", "--to=1"], "did you mean by-hand")] {
        let refusal = hub().pennant(["rollback"].into_iter().chain(args)).fails();
        assert!(refusal.contains(words), "{refusal}");
    }
    hub().kubectl(["annotate", "crp", "by-hand", "pennant.dev/rollback=3-2"]).ok();
    placed.says("InvalidSpec", "write FROM:TO");

    SIMULATED.set(&clusters[0], State::Mute);
    hub().pennant(["rollback", "by-hand"]).ok();
    placed.has_values(&["2", "3", "3"]);
    assert_eq!(hub().get("crp", "", "by-hand")["metadata"]["annotations"]["pennant.dev/rollback"], "3:2");
    consistently(A_WHILE, "the others wait", || holds(placed.values() == ["2", "3", "3"], json!(placed.values())));
    SIMULATED.set(&clusters[0], State::Healthy);
    placed.is_rolled_back(3, 2);
    assert!(hub().pennant(["rollback", "by-hand"]).ok().contains("already"));

    hub().pennant(["rollback", "by-hand", "--to", "1"]).ok();
    placed.is_rolled_back(3, 1);
    assert_eq!(placed.values(), ["1"; 3]);
    let history: Value = serde_json::from_str(&hub().pennant(["history", "by-hand", "-o", "json"]).ok()).unwrap();
    assert_eq!([0, 1, 2].map(|at| history[at]["outcome"].clone()), ["Failed", "Failed", "Complete"]);
    assert_eq!(SIMULATED.history("by-hand").most_unavailable(), 1);
}

#[test]
fn a_member_that_was_offline_returns_when_it_is_back() {
    let clusters = group("absent", 2);
    let placed = place("absent", for_group("absent", "1", json!({})));
    placed.has_outcomes(&["Complete"]);
    placed.release("2");
    placed.has_outcomes(&["Complete"; 2]);
    SIMULATED.set(&clusters[0], State::Offline);
    placed.has_problems(&[("absent-0", "Disconnected")]);

    hub().pennant(["rollback", "absent"]).ok();
    placed.is_rolled_back(2, 1);
    placed.says("RolledBack", "and not on absent-0 (frozen or offline)");
    SIMULATED.set(&clusters[0], State::Healthy);
    placed.has_values(&["1"; 2]);
}

#[test]
fn a_new_cluster_gets_the_last_complete_revision_until_the_rollout_comes_to_it() {
    let clusters = group("late", 2);
    let canary = |soak| json!([{"name": "canary", "clusterSelector": labelled("pennant.dev/cluster", &clusters[0]), "soak": soak}]);
    let placed = place("late", for_group("late", "1", json!({"historyLimit": 1})));
    let first = placed.has_outcomes(&["Complete"])["status"]["history"][0]["content"].take();
    placed.change(json!({"rollout": {"stages": canary("1h")}}));
    placed.release("2");
    placed.release("3");
    placed.says("Soaking", "");
    assert_eq!(placed.has_outcomes(&["RollingOut", "Complete"])["status"]["history"][0]["number"], 3);

    SIMULATED.join_many("late-new", 1, &[("group", "late")]);
    placed.has_values(&["3", "1", "1"]);
    assert!(placed.work("late-new-0")["spec"]["workload"]["rollback"].is_null());
    placed.change(json!({"rollout": {"stages": canary("0s")}}));
    placed.has_outcomes(&["Complete"]);
    assert_eq!(placed.values(), ["3"; 3]);

    let piece = format!("revision-{}-1-of-1", &first.as_str().unwrap()["sha256:".len()..][..40]);
    hub().get("secret", "pennant-content", &piece);
    hub().wait_gone("secret", "pennant-content", &piece);
}

#[test]
fn a_dependent_waits_while_its_dependency_is_rolled_back() {
    group("leaning", 1);
    let base = place("leaning", for_group("leaning", "1", json!({})));
    base.has_outcomes(&["Complete"]);
    base.release("2");
    base.has_outcomes(&["Complete"; 2]);
    hub().pennant(["rollback", "leaning"]).ok();
    base.is_rolled_back(2, 1);

    let spec = json!({"clusterSelector": labelled("group", "leaning"), "dependsOn": [{"name": "leaning"}]});
    let dependent = place("leaning-on", spec);
    dependent.says("AwaitingDependency", "is rolled back");
    hub().pennant(["retry", "leaning"]).ok();
    dependent.ready();
}
