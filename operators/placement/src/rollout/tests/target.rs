//! What a cluster needs, judged by its Works.

use std::sync::Arc;

use serde_json::json;

use crate::{
    rollout::{
        cluster_state::Need,
        scene::Scene,
        target::TargetCluster,
        write_failure::{Doubt, WriteFailure},
    },
    work::{Health, Stamp, WorkSummary},
};

fn with_work(change: impl FnOnce(WorkSummary) -> WorkSummary) -> TargetCluster {
    let scene = Scene::new(json!({}));
    scene.target("eu", [change(scene.current_work())])
}

fn failure(is_refusal: bool, doubt: Option<Doubt>) -> Option<Box<WriteFailure>> {
    Some(Box::new(WriteFailure { retry_at: i64::MAX, count: 1, is_refusal, outcome: None, doubt }))
}

#[test]
fn a_work_that_holds_the_content_needs_nothing() {
    let target = with_work(|work| work);
    assert!(target.state.need == Need::Nothing && target.applied);
}

#[test]
fn a_work_that_someone_edited_is_delivered_again() {
    assert_eq!(with_work(|work| WorkSummary { edited: true, ..work }).state.need, Need::Delivery);
}

#[test]
fn a_terminating_work_blocks_its_successor() {
    assert_eq!(with_work(|work| WorkSummary { terminating: true, ..work }).state.need, Need::Blocked);
}

#[test]
fn a_delivery_that_was_cut_short_counts_as_failing() {
    let target = with_work(|work| WorkSummary { stamp: work.stamp.map(|stamp| Stamp { parts: 2, ..stamp }), ..work });
    assert!(target.state.need == Need::Delivery && target.state.is_failing());
}

#[test]
fn after_a_preview_the_real_delivery_is_still_to_come() {
    let target = with_work(|work| WorkSummary { preview: true, ..work });
    assert_eq!((target.state.need, target.state.delivery), (Need::Delivery, None));
}

#[test]
fn without_content_the_stored_revision_tells_who_is_up_to_date() {
    let mut scene = Scene::new(json!({}));
    scene.placement.status.revision = scene.content.take().map(|content| content.revision.clone());
    assert_eq!(scene.target("eu", [scene.current_work()]).state.need, Need::Nothing);
    assert_eq!(scene.target("us", [scene.outdated_work()]).state.need, Need::Blocked);
}

#[test]
fn a_rewritten_status_with_the_same_health_restarts_no_clock() {
    let scene = Scene::new(json!({}));
    let mut target = scene.target("eu", [scene.current_work()]);
    target
        .works
        .observe(vec![Arc::new(WorkSummary { health: Health::Available { since: 9 }, ..scene.current_work() })]);
    target.assess(&scene.input());
    assert_eq!(target.state.delivery.unwrap().health, Health::Available { since: 1 });
}

#[test]
fn a_refused_write_blocks_the_cluster_until_the_retry() {
    let scene = Scene::new(json!({}));
    let mut target = scene.target("eu", []);
    target.write_failure = failure(true, None);
    target.assess(&scene.input());
    assert_eq!(target.state.need, Need::Blocked);
}

#[test]
fn an_unanswered_write_is_in_doubt_until_its_work_changes() {
    let scene = Scene::new(json!({}));
    let mut target = scene.target("eu", []);
    target.write_failure = failure(false, Some(Doubt { number: 0, resource_version: None, until: i64::MAX }));
    target.assess(&scene.input());
    assert!(target.state.in_doubt);
    target.works.observe(vec![Arc::new(scene.outdated_work())]);
    target.assess(&scene.input());
    assert!(!target.state.in_doubt);
}

#[test]
fn a_failure_is_forgotten_once_nothing_is_left_to_write() {
    let scene = Scene::new(json!({}));
    let mut target = scene.target("eu", [scene.current_work()]);
    target.write_failure = failure(true, None);
    target.assess(&scene.input());
    assert!(target.write_failure.is_none());
}
