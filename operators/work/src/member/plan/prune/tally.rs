//! Sums up a pass's removals: what leaves the inventory, which Events say so, and why some objects are left.

use std::time::Duration;

use pennant_api::Reason;
use pennant_manifest::Identity;
use pennant_runtime::{Error, Outcome, Result, text};

use crate::member::{
    model::{apply_result::ApplyResult, writes::Notice},
    plan::{
        deletion::{Decision, Hold, PruneCandidate, Release},
        pass::Pass,
    },
};

/// How often an object that waits for another Work is looked at.
const HANDOVER_POLL: Duration = Duration::from_secs(1);

pub struct Removed {
    pub candidate: PruneCandidate,
    /// With no decision if the object is gone, or is not the one that the Work had.
    pub result: Result<Option<Decision>>,
}

/// Why some objects are left.
pub enum Unfinished {
    Held(Hold),
    Underway(Outcome),
}

impl Unfinished {
    pub fn into_outcome(self) -> Outcome {
        match self {
            Self::Held(hold) => Outcome::reconciling(Reason::Pruning, format!("nothing is pruned until {hold}")),
            Self::Underway(outcome) => outcome,
        }
    }
}

pub fn not_begun(pass: &Pass, candidates: &[PruneCandidate]) -> Unfinished {
    let objects = text::list(candidates.iter().map(|candidate| &candidate.identity), 3);
    underway(pass, format!("removing {objects}"))
}

/// Takes the objects that are dealt with out of the inventory.
pub fn finished(pass: &mut Pass, all: Vec<Removed>) -> Option<Unfinished> {
    let mut deleted = Vec::new();
    let mut released = Vec::new();
    let mut first_awaited = None;
    let mut last_failure = None;
    for Removed { candidate, result } in all {
        match result {
            Ok(Some(Decision::Wait(_))) => {
                first_awaited.get_or_insert(candidate.identity);
                continue;
            }
            Err(error) if !can_be_given_up(pass, &candidate, &error) => {
                last_failure = Some(failure(&candidate.identity, &error));
                continue;
            }
            Ok(Some(Decision::Delete)) => deleted.push(candidate.identity.clone()),
            Ok(Some(Decision::Release(Release::Wholly))) => released.push(candidate.identity.clone()),
            Ok(Some(Decision::Release(Release::ToOtherOwners { .. })) | None) | Err(_) => {}
        }
        pass.inventory.remove(&candidate.identity);
    }
    announce(pass, Reason::Deleted, "deleted", &deleted);
    announce(pass, Reason::Released, "released", &released);
    if let Some(failure) = last_failure {
        pass.requeue.with_backoff = true;
        return Some(Unfinished::Underway(failure));
    }
    let awaited = first_awaited?;
    pass.requeue_at(pass.now.instant + HANDOVER_POLL);
    Some(underway(pass, format!("waiting for another Work to take {awaited}")))
}

/// Rights that never sufficed to create an object, or no longer do to release it, must not hold a Work up.
fn can_be_given_up(pass: &Pass, candidate: &PruneCandidate, error: &Error) -> bool {
    let was_never_created = candidate.entry.uid.is_none();
    let is_last_release = pass.work.deletion.is_some() && !candidate.may_be_deleted();
    error.is_forbidden() && (was_never_created || is_last_release)
}

fn failure(object: &Identity, error: &Error) -> Outcome {
    let Outcome { verdict, message, .. } = ApplyResult::of_failure(error.code(), &error.cause.to_string()).outcome;
    Outcome::new(verdict, Reason::RemovalFailed, format!("cannot remove {object}: {message}"))
}

fn underway(pass: &Pass, message: String) -> Unfinished {
    let reason = if pass.work.deletion.is_some() { Reason::Deleting } else { Reason::Pruning };
    Unfinished::Underway(Outcome::reconciling(reason, message))
}

fn announce(pass: &mut Pass, reason: Reason, verb: &str, objects: &[Identity]) {
    if !objects.is_empty() {
        pass.notices.push(Notice::Event { reason, message: format!("{verb} {}", text::list(objects, 10)) });
    }
}
