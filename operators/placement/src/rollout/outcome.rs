//! Tells whether a revision is complete or has failed, for the history and for `onFailure`.

use pennant_api::Reason;

use super::{plan::Plan, target::TargetCluster, targets::Targets};
use crate::{
    clock::{Millis, millis},
    history::Progress,
    spec::Spec,
    work::{Health, MemberProblem},
};

/// What a member reports when waiting will not help.
const FAILURES: [Reason; 3] = [Reason::HookFailed, Reason::RenderFailed, Reason::CutOff];

pub fn progress(spec: &Spec, targets: &Targets, plan: &Plan, now: Millis) -> Progress {
    let selected = targets.selected();
    let admissions = &plan.admissions;
    let mut suspects = selected.iter().filter(|target| is_suspect(target));
    if let Some(cause) = suspects.clone().find_map(|target| failure(target)) {
        return Progress::Failed { cause, may_roll_back: true };
    }
    if let Some((verification, rows)) = plan.record.verification.as_ref().zip(plan.failed_verification()) {
        let stages = &spec.fields.rollout.stages;
        let stage = stages.iter().position(|stage| stage.name == verification.stage);
        let cause = format!("{} in stage {}: {rows}", Reason::VerificationFailed, verification.stage);
        return Progress::Failed { cause, may_roll_back: suspects.any(|target| Some(target.state.stage) == stage) };
    }
    if admissions.stalled {
        let deadline = &spec.fields.rollout.progress_deadline;
        let mut holders = admissions.holders.iter().filter_map(|&index| selected.get(index));
        let Some(culprit) = holders.find(|target| is_broken(target)) else {
            return Progress::Failed { cause: format!("it made no progress for {deadline}"), may_roll_back: false };
        };
        let problem = problems(culprit).next().map(|problem| format!(": {}", problem.message)).unwrap_or_default();
        let reason = Reason::ProgressDeadlineExceeded;
        let cause = format!("{reason}: it was not available on {} after {deadline}{problem}", culprit.name());
        return Progress::Failed { cause, may_roll_back: true };
    }
    // A cluster that gives no answer says nothing about the revision.
    if let Some(obstacle) = plan.verifying.as_ref().filter(|it| it.is_overdue).and_then(|it| it.obstacle.as_ref()) {
        return Progress::Failed { cause: format!("it could not be verified: {obstacle}"), may_roll_back: false };
    }
    let may_be_cut_off = suspects.any(|target| verdict_due(spec, target).is_some_and(|due| now < due));
    if admissions.is_complete && !may_be_cut_off { Progress::Complete } else { Progress::RollingOut }
}

/// When the last cluster that may have been cut off by the revision is taken to be merely offline.
pub fn next_verdict(spec: &Spec, targets: &Targets, now: Millis) -> Option<Millis> {
    spec.fields.rollout.undo_if_cut_off.as_ref()?;
    let suspects = targets.iter().filter(|target| is_suspect(target));
    suspects.filter_map(|target| verdict_due(spec, target)).filter(|&due| now < due).max()
}

/// It has all of this revision, and was not failing when it got it.
fn is_suspect(target: &TargetCluster) -> bool {
    target.state.is_updated()
        && target.state.delivery.is_some_and(|delivery| delivery.took_slot && delivery.of_this_revision)
}

/// A cluster that is offline, silent or too old says nothing about the revision.
fn is_broken(target: &TargetCluster) -> bool {
    let is_too_old = target.works.iter().any(|work| work.problem_with(Reason::AgentTooOld).is_some());
    is_suspect(target) && target.state.connected && target.state.is_failing() && !is_too_old
}

fn failure(target: &TargetCluster) -> Option<String> {
    let problem = problems(target).find(|problem| FAILURES.iter().any(|reason| problem.reason == reason.as_str()))?;
    Some(format!("{} on {}: {}", problem.reason, target.name(), problem.message))
}

fn problems(target: &TargetCluster) -> impl Iterator<Item = &MemberProblem> {
    target.works.iter().filter_map(|work| work.problem.as_deref())
}

/// A cluster that went offline before it was available has until then to undo the change, come back and say so.
fn verdict_due(spec: &Spec, target: &TargetCluster) -> Option<Millis> {
    let rollout = &spec.fields.rollout;
    let delivery = target.state.delivery.filter(|delivery| !matches!(delivery.health, Health::Available { .. }))?;
    let patience = millis(rollout.undo_if_cut_off.as_ref()?.get() + rollout.progress_deadline.get());
    Some(delivery.at.saturating_add(patience))
}
