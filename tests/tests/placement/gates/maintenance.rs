//! Maintenance windows and freezes, on simulated members.

use pennant_testbed::{condition, registration};
use serde_json::json;

use super::{set, stage, states, window_in};
use crate::scene::*;

#[test]
fn changes_and_removals_wait_for_a_window_and_a_first_delivery_does_not() {
    group("nightly", 3);
    set(hub(), "nightly-0", json!({"maintenanceWindows": window_in(3)}));
    let first = json!({"name": "first", "clusterSelector": {"matchExpressions": [
        {"key": "pennant.dev/cluster", "operator": "In", "values": ["nightly-0", "nightly-1"]}]}});
    let placed = place("nightly", for_group("nightly", "1", json!({"maxUnavailable": 1, "stages": [first]})));
    placed.ready();

    let second = placed.release("2");
    let waiting = placed.says("AwaitingWindow", "nightly-0 waits for its maintenance window, which opens at");
    assert_eq!(states(&waiting), ["AwaitingWindow", "Pending"]);
    assert!(message(&waiting).contains(waiting["status"]["stages"][0]["until"].as_str().unwrap()));
    assert_eq!(SIMULATED.history("nightly").reached(&second), ["nightly-1"]);
    placed.change(json!({"rollout": {"progressDeadline": "1ms"}}));
    assert_eq!(condition(&placed.says("AwaitingWindow", ""), "Stalled")["status"], "False");
    placed.change(json!({"rollout": {"progressDeadline": "10m"}}));
    set(hub(), "nightly-0", json!({"maintenanceWindows": window_in(-1)}));
    placed.ready();

    set(hub(), "nightly-0", json!({"maintenanceWindows": window_in(3)}));
    relabel(hub(), "nightly-0", "group", "none");
    placed.has_problems(&[("nightly-0", "AwaitingWindow")]);
    relabel(hub(), "nightly-0", "group", "nightly");
    placed.has_problems(&[]);
    placed.change(json!({"rollout": {"ignoreWindows": true}}));
    placed.release("3");
    placed.ready();

    placed.change(json!({"rollout": {"ignoreWindows": false}}));
    placed.delete();
    placed.says("Deleting", "nightly-0 waits for its maintenance window");
    assert_eq!(placed.revisions_on("nightly-0").len(), 1);
    placed.change(json!({"rollout": {"ignoreWindows": true}}));
    placed.wait_for_works(0);
}

#[test]
fn a_malformed_window_is_refused_with_the_fix() {
    for (window, fix) in [
        (json!({"from": "9:00", "to": "10:00"}), "write the time as HH:MM"),
        (json!({"from": "09:00", "to": "25:00"}), "write the time as HH:MM"),
        (json!({"from": "09:00", "to": "09:00"}), "for a whole day write"),
        (json!({"from": "09:00", "to": "10:00", "days": ["Saturday"]}), "\"Sat\""),
        (json!({"from": "09:00", "to": "10:00", "days": []}), "at least 1"),
        (json!({"from": "09:00", "to": "10:00", "timeZone": "Europe/Berlim"}), "such as Europe/Berlin"),
        (json!({"from": "09:00", "to": "10:00", "timeZone": "+02:00"}), "such as Europe/Berlin"),
        (json!({"from": "09:00", "to": "10:00", "timeZone": "Local"}), "such as Europe/Berlin"),
    ] {
        let mut member = registration("malformed", &[]);
        member["spec"] = json!({"maintenanceWindows": [window]});
        let refusal = hub().try_create(&member).unwrap_err().to_string();
        assert!(refusal.contains(fix), "{refusal}");
    }
}

#[test]
fn a_frozen_cluster_is_given_nothing_loses_nothing_and_is_not_waited_for() {
    group("iced", 3);
    let placed = place("iced", for_group("iced", "1", json!({"stages": [stage("canary", "iced-0", json!({}))]})));
    placed.ready();
    assert!(hub().pennant(["freeze", "iced-1x"]).fails().contains("did you mean iced-1?"));
    hub().pennant(["freeze", "iced-1"]).ok();
    placed.has_problems(&[("iced-1", "Frozen")]);

    placed.change(json!({"policy": {"prune": "None"}}));
    let second = placed.release("2");
    placed.says("Available", "available on 2 clusters; 1 more frozen");
    placed.keeps_from("iced-1", &second);
    let policy = |cluster| ["drift", "prune"].map(|field| placed.work(cluster)["spec"]["policy"][field].take());
    assert_eq!(policy("iced-1"), ["Report", "Created"]);

    hub().pennant(["freeze", "iced-0"]).ok();
    placed.has_problems(&[("iced-0", "Frozen"), ("iced-1", "Frozen")]);
    let third = placed.release("3");
    placed.says("StageUnavailable", "no cluster of stage canary");
    placed.keeps_from("iced-2", &third);
    hub().pennant(["unfreeze", "iced-0"]).ok();
    placed.ready();
    assert_eq!(policy("iced-0"), ["Repair", "None"]);

    relabel(hub(), "iced-1", "group", "none");
    placed
        .wait(|placement| placement["status"]["problems"][0]["message"].to_string().contains("keeps its Work for now"));
    assert_eq!(placed.works().len(), 3);
    hub().pennant(["unfreeze", "iced-1"]).ok();
    placed.wait_for_works(2);
}
