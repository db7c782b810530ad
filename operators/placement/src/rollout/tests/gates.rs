//! The gates, one at a time.

use super::world::{DEADLINE, World};
use crate::{
    rollout::{
        admission::{Grant, admit},
        cluster_state::{ClusterState, Delivery, Need},
        gates::StageWait,
        rules::Marks,
    },
    work::Health,
};

const NOBODY: [usize; 0] = [];

fn running(stages: &[usize], budget: usize) -> World {
    let mut world = World::new(stages, budget);
    assert_eq!(world.run().len(), stages.len());
    world
}

#[test]
fn bad_revisions_in_a_row_break_only_the_same_clusters() {
    let mut world = running(&[0; 6], 2);
    assert_eq!(world.release(1), [0, 1]);
    assert_eq!(world.release(3), [0, 1]);
    assert_eq!((world.plan().stalled, world.plan().wake), (false, Some(world.now - 1 + DEADLINE)));
    world.now += DEADLINE;
    assert!(world.plan().stalled);
    assert_eq!(world.release(0), [0, 1], "a revert touches nothing else");
}

#[test]
fn the_fix_goes_to_a_broken_later_stage_before_the_first_stage() {
    let mut world = running(&[0, 1, 1], 1);
    world.revision = 2;
    world.step();
    world.report(0);
    world.step();
    world.members[1].sick = true;
    assert_eq!(world.run(), NOBODY);
    assert_eq!(world.release(4), [1]);
    world.members[1].sick = false;
    assert_eq!(world.run(), [0, 2]);
}

#[test]
fn a_cluster_cut_off_by_the_revision_keeps_its_slot_until_the_next_one() {
    let mut world = running(&[0; 3], 1);
    world.revision = 2;
    world.step();
    world.report(0);
    world.members[0].connected = false;
    assert_eq!(world.run(), NOBODY);
    assert_eq!(world.release(4), [1, 2]);
}

#[test]
fn clusters_that_were_offline_or_unhealthy_before_use_no_slot() {
    let mut world = running(&[0; 4], 1);
    world.members[0].connected = false;
    world.members[3].sick = true;
    assert_eq!(world.release(2), [3, 1, 2]);
    world.members[0].connected = true;
    world.now += DEADLINE;
    assert_eq!(world.run(), [0]);
}

#[test]
fn a_cluster_that_alone_never_worked_does_not_hold_up_later_revisions() {
    let mut world = World::new(&[0; 3], 1);
    world.members[2].sick = true;
    assert_eq!(world.run(), [0, 1, 2]);
    assert_eq!(world.release(2), [2, 0, 1]);
}

#[test]
fn a_policy_change_that_is_not_yet_reported_frees_no_cluster_from_the_budget() {
    let mut world = running(&[0; 3], 1);
    world.members.iter_mut().flat_map(|member| &mut member.work).for_each(|work| work.1.health = Health::Unreported);
    world.revision = 1;
    assert_eq!(world.step().grants.len(), 1);
}

#[test]
fn a_stage_needs_an_available_cluster_then_min_ready_then_its_soak() {
    let mut world = running(&[0, 2], 2);
    world.now += 50;
    (world.rules.min_ready, world.rules.soaks[0], world.members[0].connected) = (50, 100, false);
    assert_eq!(world.release(2), NOBODY);
    assert_eq!(world.plan().wait, Some(StageWait::NoneAvailable { stage: 0 }));
    world.members[0].connected = true;
    assert_eq!(world.run(), [0]);
    let available = world.now - 1;
    assert_eq!(world.plan().wake, Some(available + 50));
    world.now = available + 50;
    assert_eq!((world.plan().wait, world.plan().wake), (Some(StageWait::Soak { stage: 0 }), Some(available + 150)));
    world.now = available + 150;
    assert_eq!(world.run(), [1]);
}

#[test]
fn a_new_cluster_gets_a_finished_revision() {
    let mut world = running(&[0, 1], 9);
    world.members[0].connected = false;
    world.join(1);
    assert_eq!(world.run(), [2]);
}

#[test]
fn a_new_cluster_does_not_get_a_stalled_revision() {
    let mut world = running(&[0, 1, 1], 9);
    assert_eq!(world.release(1), [0]);
    world.now += DEADLINE;
    world.join(0);
    assert_eq!(world.run(), NOBODY);
}

#[test]
fn nothing_is_delivered_while_the_revision_is_held() {
    let mut world = World::new(&[0; 2], 1);
    world.rules.held = true;
    assert_eq!(world.run(), NOBODY);
}

#[test]
fn nothing_is_delivered_while_suspended_not_even_a_preview() {
    let mut world = World::new(&[0; 2], 1);
    world.rules.suspended = true;
    world.rules.preview = true;
    assert_eq!(world.run(), NOBODY);
}

#[test]
fn a_preview_goes_to_all_connected_clusters_at_once_and_takes_no_slot() {
    let mut world = World::new(&[0, 1, 2], 1);
    world.rules.preview = true;
    world.members[1].connected = false;
    assert_eq!(world.step().grants, [0, 2].map(|cluster| Grant { cluster, takes_slot: false, is_fix: false }));
}

#[test]
fn an_unanswered_write_keeps_its_slot() {
    let waiting = ClusterState { connected: true, need: Need::Delivery, ..ClusterState::default() };
    let rules = World::new(&[], 1).rules;
    let grants = admit(&[waiting, ClusterState { in_doubt: true, ..waiting }], &rules, Marks::default(), 1).grants;
    assert_eq!(grants, [Grant { cluster: 1, takes_slot: true, is_fix: false }]);
}

#[test]
fn a_revision_that_mends_one_of_two_broken_clusters_reaches_it() {
    let delivery = Delivery { at: 1, took_slot: true, of_this_revision: false, health: Health::Failing { since: 1 } };
    let unchanged =
        ClusterState { connected: true, need: Need::Nothing, delivery: Some(delivery), ..ClusterState::default() };
    let clusters = [unchanged, ClusterState { need: Need::Delivery, ..unchanged }];
    let plan = admit(&clusters, &World::new(&[], 2).rules, Marks::default(), 2 * DEADLINE);
    assert_eq!(plan.grants, [Grant { cluster: 1, takes_slot: true, is_fix: true }]);
}

#[test]
fn a_cluster_that_awaits_a_dependency_takes_no_slot_and_runs_no_deadline() {
    let mut world = running(&[0; 3], 1);
    world.members[0].lacks_dependency = true;
    assert_eq!(world.release(2), [1, 2]);
    world.now += 9 * DEADLINE;
    assert_eq!((world.plan().stalled, world.plan().wake), (false, None));
    world.members[0].lacks_dependency = false;
    assert_eq!(world.run(), [0]);
}

#[test]
fn a_stage_does_not_end_without_a_cluster_that_awaits_a_dependency() {
    let mut world = running(&[0, 0, 1], 9);
    world.members[0].lacks_dependency = true;
    assert_eq!(world.release(2), [1]);
    world.members[0].lacks_dependency = false;
    assert_eq!(world.run(), [0, 2]);
}

#[test]
fn a_soak_is_not_cut_short_because_all_later_clusters_awaited_a_dependency() {
    let mut world = running(&[0, 1], 9);
    (world.rules.soaks[0], world.members[1].lacks_dependency) = (100, true);
    assert_eq!(world.release(2), [0]);
    world.members[1].lacks_dependency = false;
    assert_eq!(world.run(), NOBODY);
    world.now += 100;
    assert_eq!(world.run(), [1]);
}

#[test]
fn not_even_a_fix_goes_ahead_of_a_dependency() {
    let mut world = running(&[0; 2], 1);
    assert_eq!(world.release(1), [0]);
    world.members[0].lacks_dependency = true;
    assert_eq!(world.release(2), NOBODY, "the broken cluster keeps its slot");
}
