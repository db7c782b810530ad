use pennant_runtime::Key;
use pennant_store::Store;
use serde_json::json;

use super::scene::{Scene, config_map, create_by_hand, edit_by_hand};

fn delete_applied_work(member: &mut Store) {
    member.delete("AppliedWork", &Key::new("", "w")).unwrap();
}

/// The Work `w` exists, and is about to take over `a`.
fn before_a_takeover() -> Scene {
    let mut scene = Scene::with(&[]);
    create_by_hand(&mut scene.member, "a");
    scene.set("w", &[config_map("a")], json!({}));
    scene
}

#[test]
fn a_new_works_objects_are_created_unread_and_its_record_trails() {
    let mut scene = Scene::new();
    scene.set("w", &[config_map("a")], json!({}));
    assert_eq!(scene.pass("w"), ["create owner", "apply", "trail", "record"]);
    assert_eq!(scene.applied("w")["reason"], "Applied");
}

#[test]
fn the_intent_for_all_stages_rides_on_the_creation_of_the_applied_work() {
    let mut scene = Scene::new();
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "n"}});
    scene.set("w", &[config_map("a"), namespace], json!({}));
    assert_eq!(scene.pass("w"), ["create owner", "apply", "apply", "trail", "record"]);
}

#[test]
fn a_new_work_reads_an_object_that_turns_out_to_exist() {
    let mut scene = Scene::new();
    create_by_hand(&mut scene.member, "a");
    scene.set("w", &[config_map("a")], json!({}));
    assert_eq!(scene.pass("w")[..4], ["create owner", "apply", "read", "record"]);
}

#[test]
fn a_restart_costs_no_request_for_objects_that_are_in_line() {
    let mut scene = Scene::with(&[config_map("a")]);
    scene.restart();
    assert!(scene.pass("w").is_empty());
}

#[test]
fn drift_is_repaired_with_one_read_and_one_write() {
    let mut scene = Scene::with(&[config_map("a")]);
    edit_by_hand(&mut scene.member, "a");
    assert_eq!(scene.pass("w"), ["read", "apply"]);
    assert_eq!(scene.config_map("a").unwrap()["data"]["a"], "1");
}

#[test]
fn a_takeover_is_recorded_first_and_lies_between_two_checks_of_the_owner() {
    assert_eq!(before_a_takeover().pass("w"), ["read", "record", "check owner", "apply", "check owner", "record"]);
}

#[test]
fn nothing_is_written_if_the_intent_cannot_be_recorded() {
    let mut scene = before_a_takeover();
    scene.member.writes_left = Some(0);
    assert_eq!(scene.pass("w"), ["read", "record"]);
    assert_eq!(scene.applied("w")["reason"], "AppliedWorkFailed");
}

#[test]
fn no_reference_is_added_to_an_applied_work_that_is_going() {
    let mut scene = before_a_takeover();
    let steps = scene.pass_with("w", |step, member| {
        if step == "check owner" {
            delete_applied_work(member);
        }
    });
    assert_eq!(steps, ["read", "record", "check owner"]);
    assert_eq!(scene.applied("w")["reason"], "AppliedWorkDeleted");
}

#[test]
fn a_reference_is_taken_back_if_the_applied_work_went_meanwhile() {
    let mut has_applied = false;
    let steps = before_a_takeover().pass_with("w", |step, member| {
        if step == "check owner" && has_applied {
            delete_applied_work(member);
        }
        has_applied |= step == "apply";
    });
    assert_eq!(steps[3..], ["apply", "check owner", "remove"]);
}

#[test]
fn an_object_that_keeps_changing_under_the_write_gets_five_attempts() {
    let mut scene = Scene::with(&[config_map("a")]);
    edit_by_hand(&mut scene.member, "a");
    let steps = scene.pass_with("w", |step, member| {
        if step == "apply" {
            edit_by_hand(member, "a");
        }
    });
    assert_eq!(steps[..10], ["read", "apply"].repeat(5));
    assert_eq!(scene.applied("w")["reason"], "ApplyFailed");
}

#[test]
fn an_invalid_manifest_is_not_sent_again() {
    let mut manifest = config_map("a");
    manifest["data"]["bad key"] = json!("1");
    let mut scene = Scene::with(&[manifest]);
    assert_eq!(scene.applied("w")["reason"], "InvalidManifest");
    scene.wait(60);
    assert!(scene.pass("w").is_empty());
}

#[test]
fn a_preview_writes_nothing() {
    let mut scene = Scene::new();
    create_by_hand(&mut scene.member, "a");
    scene.set("w", &[config_map("a"), config_map("b")], json!({"preview": true}));
    assert_eq!(scene.pass("w"), ["read", "dry-run"]);
    assert_eq!(scene.applied("w")["reason"], "Preview");
}

#[test]
fn a_second_work_with_another_manifest_is_in_conflict() {
    let mut scene = Scene::with(&[config_map("a")]);
    let mut other = config_map("a");
    other["data"]["a"] = json!("2");
    scene.set("second", &[other], json!({}));
    scene.pass("second");
    assert_eq!(scene.applied("second")["reason"], "Conflict");
}

#[test]
fn a_rewound_hub_changes_nothing() {
    let mut scene = Scene::with(&[]);
    let backup = scene.hub.clone();
    scene.set("w", &[config_map("a")], json!({}));
    scene.pass("w");
    scene.hub = backup;
    scene.restart();
    scene.wait(60);
    assert_eq!(scene.pass("w"), ["record"]);
    assert_eq!(scene.applied("w")["reason"], "HubRewound");
}
