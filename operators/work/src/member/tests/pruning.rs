use pennant_runtime::Key;
use serde_json::{Value, json};

use super::scene::{Scene, config_map, create_by_hand, work_key};

/// The Work `w` had `a`, and now has these manifests, and the hub's answer if it has asked.
fn after_replacing_a_with(manifests: &[Value]) -> Scene {
    let mut scene = Scene::with(&[config_map("a")]);
    scene.set("w", manifests, json!({}));
    scene.ask_hub("w");
    scene
}

fn message(scene: &Scene) -> &str {
    scene.applied("w")["message"].as_str().unwrap()
}

#[test]
fn pruning_waits_for_the_hubs_answer() {
    let mut scene = Scene::with(&[config_map("a")]);
    scene.set("w", &[], json!({}));
    assert_eq!(scene.pass("w"), ["remove", "record"]);
    assert!(message(&scene).starts_with("removing ConfigMap default/a once the hub's operator"));
    scene.wait(10);
    scene.finalize("w");
    assert!(scene.pass("w").is_empty());
    scene.wait(1);
    scene.finalize("w");
    assert_eq!(scene.pass("w"), ["check hub", "remove", "record"]);
    assert_eq!(scene.config_map("a"), None);
}

#[test]
fn an_answer_that_is_old_or_from_before_a_restart_is_asked_for_again() {
    for outdate in [Scene::restart, |scene: &mut Scene| scene.wait(60)] {
        let mut scene = after_replacing_a_with(&[]);
        outdate(&mut scene);
        scene.pass("w");
        assert!(scene.config_map("a").is_some());
        scene.finalize("w");
        scene.pass("w");
        assert_eq!(scene.config_map("a"), None);
    }
}

#[test]
fn more_objects_than_fit_one_request_go_in_several() {
    let mut scene = Scene::with(&(0..300).map(|number| config_map(&format!("c{number}"))).collect::<Vec<_>>());
    scene.set("w", &[], json!({}));
    for left in [300, 50] {
        scene.ask_hub("w");
        assert_eq!(scene.member.list("ConfigMap").count(), left);
    }
    scene.pass("w");
    assert_eq!(scene.member.list("ConfigMap").count(), 0);
}

fn refused(name: &str) -> Value {
    let mut refused = config_map(name);
    refused["data"]["bad key"] = json!("1");
    refused
}

#[test]
fn a_new_refusal_holds_pruning_through_later_edits_and_a_restart() {
    let mut scene = after_replacing_a_with(&[refused("b")]);
    scene.restart();
    scene.set("w", &[refused("b"), config_map("c")], json!({}));
    scene.ask_hub("w");
    scene.pass("w");
    assert_eq!(
        (&scene.ready("w")["reason"], &scene.applied("w")["reason"]),
        (&json!("RemovalHeld"), &json!("InvalidManifest"))
    );
    assert!(scene.config_map("a").is_some());
}

#[test]
fn a_refusal_that_was_there_before_holds_nothing_up() {
    let mut scene = Scene::with(&[config_map("a"), refused("b")]);
    scene.set("w", &[refused("b")], json!({}));
    scene.ask_hub("w");
    scene.pass("w");
    assert_eq!(scene.config_map("a"), None);
}

#[test]
fn an_offline_agent_deletes_nothing() {
    let mut scene = after_replacing_a_with(&[]);
    scene.agent.reconcile("w", None, &mut scene.member);
    assert!(scene.config_map("a").is_some());
}

#[test]
fn an_agent_that_has_missed_a_work_deletes_nothing() {
    let mut scene = after_replacing_a_with(&[]);
    let metadata = json!({"namespace": work_key("unseen").namespace, "name": "unseen"});
    scene.hub.create(json!({"kind": "Work", "metadata": metadata})).unwrap();
    scene.pass("w");
    assert!(message(&scene).ends_with("once the agent has caught up with the hub") && scene.config_map("a").is_some());
}

#[test]
fn a_misspelt_kind_holds_pruning() {
    let mut scene =
        after_replacing_a_with(&[json!({"apiVersion": "v1", "kind": "ConfgMap", "metadata": {"name": "a"}})]);
    scene.pass("w");
    assert!(message(&scene).ends_with("; nothing is pruned until ConfgMap default/a exists"));
    assert!(scene.config_map("a").is_some());
}

#[test]
fn a_failed_move_to_another_namespace_holds_pruning() {
    let mut moved = config_map("a");
    moved["metadata"]["namespace"] = json!("other");
    moved["data"]["bad key"] = json!("1");
    let mut scene = after_replacing_a_with(&[moved]);
    scene.pass("w");
    assert!(message(&scene).ends_with("; nothing is pruned until ConfigMap other/a exists"));
    assert!(scene.config_map("a").is_some());
}

#[test]
fn an_object_is_judged_as_it_is_just_before_its_deletion() {
    let mut scene = after_replacing_a_with(&[]);
    scene.pass_with("w", |step, member| {
        if step == "remove" {
            let keep = |object: &mut Value| object["metadata"]["labels"]["pennant.dev/keep"] = "true".into();
            member.update("ConfigMap", &Key::new("default", "a"), keep).unwrap();
        }
    });
    assert!(scene.config_map("a").is_some());
}

#[test]
fn an_object_whose_removal_failed_stays_in_the_inventory() {
    let mut scene = after_replacing_a_with(&[]);
    scene.pass_with("w", |step, member| member.writes_left = if step == "remove" { Some(0) } else { None });
    assert_eq!(scene.applied("w")["reason"], "RemovalFailed");
    scene.pass("w");
    assert_eq!(scene.config_map("a"), None);
}

#[test]
fn an_object_that_moves_to_another_work_is_handed_over() {
    let mut scene = after_replacing_a_with(&[]);
    let uid = scene.config_map("a").unwrap()["metadata"]["uid"].clone();
    scene.set("next", &[config_map("a")], json!({}));
    scene.pass("w");
    assert_eq!(message(&scene), "waiting for another Work to take ConfigMap default/a");
    scene.pass("next");
    scene.pass("w");
    let metadata = &scene.config_map("a").unwrap()["metadata"];
    assert_eq!(metadata["uid"], uid);
    assert_eq!(metadata["ownerReferences"].as_array().unwrap().len(), 1);
    assert_eq!(metadata["ownerReferences"][0]["name"], "next");
}

#[test]
fn an_object_that_was_created_just_before_a_crash_is_still_pruned() {
    let mut scene = Scene::new();
    scene.set("w", &[config_map("a")], json!({}));
    scene.member.writes_left = Some(2);
    scene.pass("w");
    assert!(scene.config_map("a").is_some());
    scene.restart();
    scene.set("w", &[], json!({}));
    scene.ask_hub("w");
    scene.pass("w");
    assert_eq!(scene.config_map("a"), None);
}

#[test]
fn an_unconfirmed_deletion_does_nothing() {
    let mut scene = Scene::with(&[config_map("a")]);
    scene.hub.delete("Work", &work_key("w")).unwrap();
    scene.agent.sync(&scene.hub);
    scene.wait(3);
    assert!(scene.pass("w").is_empty());
}

#[test]
fn deleting_a_work_deletes_what_it_created_and_releases_what_it_adopted() {
    let mut scene = Scene::new();
    create_by_hand(&mut scene.member, "adopted");
    scene.set("w", &[config_map("adopted"), config_map("created")], json!({}));
    scene.pass("w");
    scene.hub.delete("Work", &work_key("w")).unwrap();
    scene.wait(11);
    scene.finalize("w");
    scene.ask_hub("w");
    assert_eq!(scene.pass("w"), ["check hub", "remove", "delete owner"]);
    scene.finalize("w");

    assert!(scene.agent.works().is_empty());
    assert_eq!(scene.member.get("AppliedWork", &Key::new("", "w")), None);
    assert_eq!(scene.config_map("created"), None);
    assert!(scene.config_map("adopted").unwrap()["metadata"]["ownerReferences"].is_null());
}
