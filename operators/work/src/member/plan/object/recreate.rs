//! Decides whether an object whose manifest has `pennant.dev/recreate` is deleted and created anew.

use pennant_api::Reason;
use pennant_runtime::Outcome;

use super::decision::ObjectInput;
use crate::member::{
    model::{
        apply_result::ApplyResult,
        observed::{DryRunResult, LiveObject},
    },
    plan::deletion,
};

pub enum Recreation {
    /// No immutable field stands in the way.
    Needless,
    Refused(ApplyResult),
    Due,
}

/// Only a manifest that is new counts. Were drift to count, a webhook that rewrites the field would start a loop.
pub fn is_allowed(ObjectInput { desired, entry, .. }: &ObjectInput) -> bool {
    desired.manifest.recreates && !entry.is_some_and(|entry| desired.is_applied_in(entry))
}

/// `dry_run` is that of the update.
pub fn decide(input: &ObjectInput, live: &LiveObject, dry_run: &DryRunResult) -> Recreation {
    let desired = input.desired;
    let (true, Some(update), Some(creation)) = (is_allowed(input), &dry_run.error, &dry_run.recreation) else {
        return Recreation::Needless;
    };
    if !live.object["metadata"]["deletionTimestamp"].is_null() {
        let message = "it is being deleted, and is created anew once it is gone";
        return Recreation::Refused(ApplyResult::polled(Outcome::reconciling(Reason::Terminating, message)));
    }
    if let Some(objection) = deletion::objection(desired, &live.object) {
        let mut result = desired.failure(update);
        result.outcome.message += &format!("; it is not recreated, since {objection}");
        return Recreation::Refused(result);
    }
    match creation {
        Ok(()) => Recreation::Due,
        Err(error) => {
            let mut result = desired.failure(error);
            result.outcome.message.insert_str(0, "it is not recreated, since the new object would be refused: ");
            Recreation::Refused(result)
        }
    }
}
