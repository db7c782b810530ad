//! Decides whether to create an object that is not on the member.

use std::sync::Arc;

use pennant_api::{
    Reason,
    work::{AppliedResource, Drift, Origin},
};
use pennant_runtime::Outcome;

use super::decision::{Change, ObjectDecision, ObjectInput, Undecided, drifted, previewed};
use crate::member::{
    health::JobEnding,
    model::{
        applied_work::AppliedWork,
        apply_result::{ApplyResult, is_denial},
        desired::DesiredObject,
        manifest::is_job,
        observed::{DryRun, JobTraces},
    },
};

pub fn decide(input: &ObjectInput, traces: &JobTraces) -> Result<ObjectDecision, Undecided> {
    let ObjectInput { desired, policy, watched, .. } = *input;
    let mut entry = input.entry.cloned().or_else(|| finished_elsewhere(desired, &traces.applied_works));
    let is_repair = entry.as_ref().is_some_and(|entry| desired.is_applied_in(entry));
    let is_ahead_of_watch = watched.summary.is_some() && !watched.is_refused;
    let ending = if is_repair && desired.manifest.expires { ending(entry.as_ref(), traces) } else { None };

    let change = if is_ahead_of_watch && is_job(&desired.identity) {
        let message = "it is gone; waiting to learn how it ended";
        Change::None(ApplyResult::polled(Outcome::reconciling(Reason::Progressing, message)))
    } else if let (Some(entry), Some(ending)) = (&mut entry, ending) {
        entry.finished = Some(ending);
        Change::None(ApplyResult::applied())
    } else if is_repair && policy.drift == Drift::Report {
        Change::None(ApplyResult::polled(drifted("deleted on the member")))
    } else if policy.preview {
        Change::None(preview(input)?)
    } else {
        entry = Some(intent(desired, entry.as_ref()));
        Change::Create
    };
    Ok(ObjectDecision { change, live: None, entry, is_repair })
}

/// A creation that has not asked whether the object exists.
pub fn create_unread(desired: &DesiredObject) -> ObjectDecision {
    ObjectDecision { change: Change::Create, live: None, entry: Some(intent(desired, None)), is_repair: false }
}

/// The entry of an object that is about to be created. One that is created anew keeps its origin, so that an adopted
/// one is never deleted.
pub fn intent(desired: &DesiredObject, earlier: Option<&AppliedResource>) -> AppliedResource {
    let mut entry = AppliedResource { identifier: desired.identifier(), ..AppliedResource::default() };
    if let Some(earlier) = earlier {
        entry.origin = if earlier.uid.is_some() { earlier.origin.or(Some(Origin::Adopted)) } else { earlier.origin };
        entry.previous_manager = earlier.previous_manager.clone();
    }
    entry
}

/// The entry of this very Job, if another Work has seen it end. A Job that moves between Works is not run again.
pub fn finished_elsewhere(desired: &DesiredObject, applied_works: &[Arc<AppliedWork>]) -> Option<AppliedResource> {
    if !desired.manifest.expires {
        return None;
    }
    let mut entries = applied_works.iter().filter_map(|applied_work| applied_work.entry(&desired.identity));
    let entry = entries.find(|entry| entry.finished.is_some() && desired.is_applied_in(entry))?;
    Some(AppliedResource { identifier: desired.identifier(), ..entry.clone() })
}

/// How a Job with a time to live ended, or `None` if it was deleted while it ran. One that vanished unseen is not run
/// a second time either.
fn ending(entry: Option<&AppliedResource>, traces: &JobTraces) -> Option<String> {
    if let Some(recorded) = &entry?.finished {
        return Some(recorded.clone());
    }
    let ending = match &traces.last_health {
        Some(health) => JobEnding::of(health)?,
        None => JobEnding::Unknown,
    };
    Some(ending.as_str().into())
}

fn preview(input: &ObjectInput) -> Result<ApplyResult, Undecided> {
    let Some(dry_run) = input.dry_run else {
        return Err(Undecided::NeedsDryRun(DryRun::Create { desired: input.desired.clone() }));
    };
    match &dry_run.error {
        // A missing namespace may be one that the Work would create.
        Some(error) if !error.is_not_found() || is_denial(&error.cause.to_string()) => {
            Err(Undecided::Failed(error.clone()))
        }
        _ => Ok(ApplyResult::polled(previewed("it would be created"))),
    }
}
