//! Keeps the inventory in the AppliedWork: the writes that store it, and whether the AppliedWork still lives.

use std::sync::Arc;

use pennant_api::{Reason, work::AppliedWorkStatus};
use pennant_runtime::{Error, Metadata, Outcome, Result};

use super::{
    pass::Pass,
    step::{Action, Look, Plan, Then},
};
use crate::member::model::applied_work::{AppliedWork, AppliedWorkWrite};

/// Plans on once the inventory is stored, or with the reason why it is not.
type Saved = Then<Result<(), Outcome>>;

/// Stores the inventory's changes, if there are any.
pub fn save(pass: &mut Pass, saved: Saved) -> Plan {
    let status = pass.inventory.to_status(pass.applied_work_generation());
    if pass.applied_work.is_some() {
        return repair(pass, status, saved);
    }
    let creation = AppliedWork::creation(&pass.applied_work_spec(), &status);
    write(pass, Some(creation), saved, |pass, saved| repair(pass, status, saved))
}

fn repair(pass: &mut Pass, status: AppliedWorkStatus, saved: Saved) -> Plan {
    let patch = pass.applied_work.as_ref().and_then(|stored| stored.repair(&pass.applied_work_spec()));
    write(pass, patch, saved, |pass, saved| update_status(pass, status, saved))
}

fn update_status(pass: &mut Pass, status: AppliedWorkStatus, saved: Saved) -> Plan {
    let update = pass.applied_work.as_ref().and_then(|stored| stored.status_update(&pass.applied_work_spec(), status));
    write(pass, update, saved, |pass, saved| saved.plan(pass, Ok(())))
}

/// Makes the write if there is one, and goes on to `next` unless it fails.
fn write(
    pass: &mut Pass,
    write: Option<AppliedWorkWrite>,
    saved: Saved,
    next: impl FnOnce(&mut Pass, Saved) -> Plan + Send + 'static,
) -> Plan {
    let Some(write) = write else { return next(pass, saved) };
    let then = Then::new(|pass, result: Result<Option<Arc<AppliedWork>>>| match result {
        Ok(Some(stored)) if !stored.terminating => {
            pass.applied_work = Some(stored);
            next(pass, saved)
        }
        Ok(_) => saved.plan(pass, Err(being_deleted())),
        Err(error) => saved.plan(pass, Err(failed(&error))),
    });
    Plan::Execute(Action::WriteAppliedWork(write, then))
}

/// Asks whether a live read shows the AppliedWork, with the same UID and not terminating.
pub fn is_alive(then: Then<Result<bool, Outcome>>) -> Plan {
    Plan::Observe(Look::LiveAppliedWork(Then::new(|pass, read: Result<Option<Metadata>>| {
        let is_ours =
            |live: Metadata| !live.is_terminating() && pass.owner().is_some_and(|owner| owner.uid == live.uid);
        let is_alive = read.map(|live| live.is_some_and(is_ours)).map_err(|error| failed(&error));
        then.plan(pass, is_alive)
    })))
}

pub fn being_deleted() -> Outcome {
    let message =
        "the member's AppliedWork is being deleted, which releases its objects; they are picked up again afterwards";
    Outcome::reconciling(Reason::AppliedWorkDeleted, message)
}

pub fn failed(error: &Error) -> Outcome {
    let message = format!("cannot keep the member's AppliedWork: {}", error.cause);
    match error.code() {
        Some(403..=405) => {
            Outcome::stalled(Reason::AppliedWorkFailed, format!("{message}; apply agent.yaml to the member again"))
        }
        _ => Outcome::reconciling(Reason::AppliedWorkFailed, message),
    }
}

/// Whether the outcome is one of the two above.
pub fn is_failure(outcome: &Outcome) -> bool {
    matches!(outcome.reason, Reason::AppliedWorkDeleted | Reason::AppliedWorkFailed)
}
