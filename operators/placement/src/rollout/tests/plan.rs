//! Which selected clusters are written to, and when a policy travels with the content.

use serde_json::json;

use crate::{
    rollout::{plan::plan, scene::Scene, task::Action},
    work::{Health, WorkSummary},
};

fn updates(scene: &Scene) -> Vec<Action> {
    plan(&scene.input(), &scene.targets, Default::default()).updates.iter().map(|task| task.action).collect()
}

/// Two clusters at an earlier revision and the default policy, and a spec with another policy and one slot.
fn behind_in_content_and_policy() -> Scene {
    let mut scene = Scene::new(json!({"policy": {"drift": "Report"}}));
    scene.placement.status.rollout.reached_through = Some(scene.now.utc - chrono::TimeDelta::seconds(1));
    scene.add("eu", [scene.outdated_work()]);
    scene.add("us", [scene.outdated_work()]);
    scene
}

#[test]
fn a_policy_that_changes_with_the_content_travels_with_it() {
    assert!(matches!(updates(&behind_in_content_and_policy())[..], [Action::Deliver { took_slot: true, .. }]));
}

#[test]
fn a_policy_that_changes_alone_goes_out_at_once() {
    let mut scene = behind_in_content_and_policy();
    scene.placement.status.revision = Some(scene.input().revision().into());
    assert!(matches!(updates(&scene)[..], [Action::Deliver { .. }, Action::SetPolicy]));
}

#[test]
fn the_policy_of_an_edit_that_begins_a_hold_waits_for_the_content() {
    let mut scene = behind_in_content_and_policy();
    scene.content = None;
    assert_eq!(updates(&scene), []);
}

#[test]
fn a_preview_is_not_ended_by_a_change_of_policy() {
    let mut scene = Scene::new(json!({"suspend": true}));
    scene.placement.status.revision = Some(scene.input().revision().into());
    scene.add("eu", [WorkSummary { preview: true, policy: Some(Default::default()), ..scene.current_work() }]);
    assert_eq!(updates(&scene), []);
}

#[test]
fn a_failing_cluster_is_written_to_before_the_others() {
    let mut scene = Scene::new(json!({}));
    scene.add("eu", [WorkSummary { health: Health::Failing { since: 1 }, ..scene.outdated_work() }]);
    assert_eq!(plan(&scene.input(), &scene.targets, Default::default()).fixes[0].cluster, "eu");
}

#[test]
fn a_finished_rollout_moves_the_marks() {
    let mut scene = Scene::new(json!({}));
    scene.add("eu", [scene.current_work()]);
    assert!(plan(&scene.input(), &scene.targets, Default::default()).record.settled_through.is_some());
}

#[test]
fn a_held_revision_does_not_pass_for_a_finished_rollout() {
    let mut scene = Scene::new(json!({}));
    scene.add("eu", [scene.current_work()]);
    scene.content = None;
    assert_eq!(plan(&scene.input(), &scene.targets, Default::default()).record.reached_through, None);
}
