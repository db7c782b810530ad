//! Approvals, windows and freezes, as the pacing sees them.

use super::world::{DEADLINE, World};
use crate::{
    rollout::{
        admission::{Admissions, admit},
        cluster_state::{ClusterState, Delivery, Need},
        gates::StageWait,
        rules::{Marks, Rules, StageRules},
    },
    work::Health,
};

const OPEN: StageRules = StageRules { lacks_approval: false, verifies: false, verified_through: 0 };
const UNAPPROVED: StageRules = StageRules { lacks_approval: true, ..OPEN };
const VERIFIED: StageRules = StageRules { verifies: true, ..OPEN };

fn cluster(stage: usize, need: Need, health: Health) -> ClusterState {
    let delivery = Delivery { at: 5, took_slot: true, of_this_revision: need != Need::Delivery, health };
    ClusterState { stage, connected: true, need, delivery: Some(delivery), ..ClusterState::default() }
}

fn good(stage: usize, need: Need) -> ClusterState {
    cluster(stage, need, Health::Available { since: 5 })
}

fn broken(stage: usize, need: Need) -> ClusterState {
    cluster(stage, need, Health::Failing { since: 5 })
}

/// With one slot, long after the deadline of those deliveries.
fn plan(stages: &[StageRules], clusters: &[ClusterState]) -> Admissions {
    let rules = Rules { stages: stages.into(), ..World::new(&[], 1).rules };
    admit(clusters, &rules, Marks::default(), 9 * DEADLINE)
}

fn granted(plan: &Admissions) -> Vec<usize> {
    plan.grants.iter().map(|grant| grant.cluster).collect()
}

#[test]
fn a_broken_cluster_behind_a_closed_gate_waits_and_gives_up_its_slot() {
    let clusters = [good(0, Need::Delivery), broken(2, Need::Delivery), good(1, Need::Nothing)];
    assert_eq!(granted(&plan(&[OPEN, OPEN], &clusters)), [1]);
    for stages in [[OPEN, UNAPPROVED], [VERIFIED, OPEN]] {
        assert_eq!(granted(&plan(&stages, &clusters)), [0]);
    }
}

#[test]
fn a_retry_passes_no_missing_approval_and_no_closed_window() {
    let retried = broken(0, Need::Retry);
    assert_eq!(granted(&plan(&[OPEN], &[retried])), [0]);
    assert!(plan(&[UNAPPROVED], &[retried]).grants.is_empty());
    let waiting = plan(&[OPEN], &[ClusterState { awaits_window: true, ..retried }]);
    assert_eq!(
        (granted(&waiting), waiting.wait, waiting.stalled),
        (vec![], Some(StageWait::Window { stage: 0 }), false)
    );
}

#[test]
fn a_stage_without_clusters_needs_no_approval() {
    assert_eq!(granted(&plan(&[UNAPPROVED, OPEN], &[good(1, Need::Delivery)])), [0]);
}

#[test]
fn a_rollout_is_not_over_while_a_gated_stage_is_offline() {
    let clusters = [good(0, Need::Nothing), ClusterState { connected: false, ..good(1, Need::Delivery) }];
    assert!(plan(&[OPEN, OPEN], &clusters).is_complete);
    for (last, wait) in
        [(UNAPPROVED, StageWait::Approval { stage: 1 }), (VERIFIED, StageWait::NoneAvailable { stage: 1 })]
    {
        let plan = plan(&[OPEN, last], &clusters);
        assert_eq!((plan.wait, plan.is_complete, plan.marks.settled), (Some(wait), false, 0));
    }
}

#[test]
fn freezing_a_canary_skips_no_verification() {
    let frozen = ClusterState { frozen: true, ..good(0, Need::Nothing) };
    let plan = plan(&[VERIFIED], &[frozen, good(1, Need::Delivery)]);
    assert_eq!((granted(&plan), plan.wait), (vec![], Some(StageWait::NoneAvailable { stage: 0 })));
}

#[test]
fn freezing_a_cluster_that_this_revision_broke_lets_it_break_no_other() {
    let others = good(0, Need::Delivery);
    assert!(plan(&[], &[ClusterState { frozen: true, ..broken(0, Need::Nothing) }, others]).grants.is_empty());
    let outdated = ClusterState { frozen: true, need: Need::Blocked, ..broken(0, Need::Delivery) };
    assert_eq!(granted(&plan(&[], &[outdated, others])), [1], "the next revision goes on without it");
}
