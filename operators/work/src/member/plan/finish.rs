//! Ends a pass: stores or deletes the AppliedWork, and hands the result over to be reported.

use pennant_api::Reason;
use pennant_runtime::{Conditions, Outcome, Result};

use super::{
    pass::Pass,
    record,
    step::{Action, Look, Plan, Resume, Then},
};
use crate::member::model::{manifest::is_job, manifest_status::PassResult};

/// Ends a delivery that did not get as far as judging the manifests.
pub fn interrupted(pass: &mut Pass, cause: Outcome) -> Plan {
    delivered(pass, PassResult::without_manifests(cause))
}

/// Ends a pass over a Work that stays.
pub fn delivered(pass: &mut Pass, result: PassResult) -> Plan {
    if pass.policy().preview {
        return report(result);
    }
    if record::is_failure(&result.applied) {
        return start_over(pass, result);
    }
    set_conditions(pass, &result.applied);
    let saved = Then::new(|pass, saved| match saved {
        Ok(()) => report(result),
        Err(failure) => start_over(pass, PassResult::without_manifests(failure)),
    });
    // A new Work's intent is on record already. But only this write keeps a Job that has come and gone from being run
    // again after a crash. A release's next step waits for the end of the pass.
    if pass.is_new && !pass.work.spec.lists_any(is_job) && !pass.work.spec.has_releases() {
        return Plan::Trail(Resume::new(|pass| record::save(pass, saved)));
    }
    record::save(pass, saved)
}

/// The checks may rest on entries that are now lost.
fn start_over(pass: &mut Pass, result: PassResult) -> Plan {
    pass.memory.distrust_checks();
    pass.requeue.with_backoff = true;
    report(result)
}

/// The message is fixed, so that only a change of state costs a write.
fn set_conditions(pass: &mut Pass, applied: &Outcome) {
    let message = if applied.is_ready() { "" } else { "the Work on the hub has the details" };
    let mut conditions =
        Conditions::new(&pass.inventory.header.conditions, pass.applied_work_generation(), pass.now.utc);
    pass.inventory.header.conditions = conditions.summarize(&Outcome::new(applied.verdict, applied.reason, message));
}

/// Ends a pass over a Work that is being deleted. `unfinished` says why some of its objects are left.
pub fn withdrawn(pass: &mut Pass, unfinished: Option<Outcome>) -> Plan {
    if let Some(unfinished) = unfinished {
        let saved = Then::new(|pass, saved: Result<(), Outcome>| report_withdrawal(pass, saved.map(|()| unfinished)));
        return record::save(pass, saved);
    }
    let Some(owner) = pass.owner().cloned() else { return report_withdrawal(pass, Ok(removed())) };
    let deleted = Then::new(|pass, deleted: Result<()>| {
        report_withdrawal(pass, deleted.map(|()| removed()).map_err(|error| record::failed(&error)))
    });
    Plan::Execute(Action::DeleteAppliedWork(owner, deleted))
}

fn report_withdrawal(pass: &mut Pass, result: Result<Outcome, Outcome>) -> Plan {
    pass.requeue.with_backoff |= result.is_err();
    let (Ok(outcome) | Err(outcome)) = result;
    report(PassResult::without_manifests(outcome))
}

/// What the hub waits for before it lets a Work go.
pub fn removed() -> Outcome {
    Outcome::waiting(Reason::Removed, "the Work's objects are deleted or released")
}

/// First remembers the AppliedWork, in case it is deleted before the next pass.
fn report(mut result: PassResult) -> Plan {
    Plan::Observe(Look::AppliedWork(Then::new(|pass, latest: Option<_>| {
        if latest.is_some() {
            pass.memory.applied_work = latest;
        }
        result.deletion_request = pass.memory.deletion_request.as_ref().map(|(request, _)| request.clone());
        Plan::Report(result)
    })))
}
