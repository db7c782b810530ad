//! Says how far each stage is, for `status.stages`.

use chrono::{DateTime, SubsecRound};
use pennant_api::placement::{StageState, StageStatus};

use super::{counts::Counts, gates, input::StatusInput};
use crate::{
    clock::Millis,
    rollout::{StageWait, TargetCluster},
    spec::Spec,
};

/// The name of the clusters that no stage matches.
const OTHERS: &str = "(others)";

pub fn of(input: &StatusInput, spec: &Spec) -> Vec<StageStatus> {
    let listed = &spec.fields.rollout.stages;
    let has_others = !listed.is_empty() && input.selected.iter().any(|target| target.state.stage == listed.len());
    let names = listed.iter().map(|stage| stage.name.as_str()).chain(has_others.then_some(OTHERS));
    let status = |(index, name): (usize, &str)| {
        let clusters: Vec<_> = input.selected.iter().copied().filter(|target| target.state.stage == index).collect();
        let counts = Counts::of(&clusters);
        let state = if has_failed(input, index, name) {
            StageState::Failed
        } else if spec.fields.policy.preview {
            StageState::Pending
        } else if input.revision.restored.is_some() {
            // A rollback goes to all stages at once.
            if counts.done < counts.connected {
                StageState::RollingOut
            } else if clusters.iter().any(|target| target.state.returns && !target.state.is_updated()) {
                StageState::Pending
            } else {
                StageState::Complete
            }
        } else {
            state(input, index, &clusters, &counts)
        };
        let until = until(input, index, state).and_then(DateTime::from_timestamp_millis);
        StageStatus { name: name.into(), state, clusters: counts.shown, until: until.map(|at| at.trunc_subsecs(0)) }
    };
    names.enumerate().map(status).collect()
}

fn has_failed(input: &StatusInput, stage: usize, name: &str) -> bool {
    let plan = input.plan;
    let is_unavailable = |target: &&TargetCluster| {
        let has_tried = target.state.is_updated() || target.state.got_this_revision();
        target.state.stage == stage && has_tried && !target.state.is_available()
    };
    let has_stalled = match plan.admissions.holders.as_slice() {
        _ if !plan.admissions.stalled => false,
        [] => input.selected.iter().any(is_unavailable),
        holders => holders.iter().filter_map(|&index| input.selected.get(index)).any(is_unavailable),
    };
    let is_refuted = plan.record.verification.as_ref().is_some_and(|it| it.stage == name && it.failure.is_some());
    has_stalled || is_refuted || plan.verifying.as_ref().is_some_and(|it| it.stage == stage && it.is_overdue)
}

fn state(input: &StatusInput, stage: usize, clusters: &[&TargetCluster], counts: &Counts) -> StageState {
    let admissions = &input.plan.admissions;
    let is_done = counts.done == counts.connected;
    let is_verified = admissions.closed.at(stage).unverified.is_none();
    let has_begun = clusters.iter().any(|target| target.state.is_updated());
    match admissions.wait {
        Some(wait) if wait.stage() == stage => match wait {
            StageWait::Approval { .. } => StageState::AwaitingApproval,
            StageWait::Window { .. } => StageState::AwaitingWindow,
            StageWait::Verify { .. } => StageState::Verifying,
            StageWait::Soak { .. } => StageState::Soaking,
            StageWait::NoneAvailable { .. } if !has_begun => StageState::Pending,
            StageWait::Clusters { .. } | StageWait::NoneAvailable { .. } => StageState::RollingOut,
        },
        // It has gone on without the clusters that were failing before.
        Some(wait) if stage < wait.stage() => StageState::Complete,
        _ if !has_begun && (admissions.wait.is_some() || !clusters.is_empty()) => StageState::Pending,
        _ if is_done && is_verified => StageState::Complete,
        Some(_) => StageState::Pending,
        None if is_settled(input) => StageState::Complete,
        None => StageState::RollingOut,
    }
}

/// The rollout has ended well, whatever has happened to its clusters since.
fn is_settled(input: &StatusInput) -> bool {
    let settled = input.plan.admissions.marks.settled;
    input.selected.iter().filter_map(|target| target.state.delivery).all(|delivery| delivery.at <= settled)
}

fn until(input: &StatusInput, stage: usize, state: StageState) -> Option<Millis> {
    match state {
        StageState::Soaking => input.plan.admissions.soak_ends,
        StageState::Verifying => input.plan.verifying.as_ref()?.soak_ends,
        StageState::AwaitingWindow => gates::outside_windows(input, stage).iter().filter_map(|it| it.until).min(),
        _ => None,
    }
}
