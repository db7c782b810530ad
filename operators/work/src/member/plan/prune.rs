//! Removes the objects that have left a Work, or all of them if the Work is being deleted.

mod batches;
mod tally;

use pennant_api::Reason;
use pennant_runtime::{Outcome, text};

use self::tally::Unfinished;
use super::{
    deletion::{Hold, PruneCandidate},
    finish,
    pass::Pass,
    step::{Plan, Then},
};
use crate::member::model::manifest_status::{self, ManifestStatus, PassResult};

pub fn withdraw(pass: &mut Pass) -> Plan {
    let candidates = PruneCandidate::all(&pass.work, &pass.inventory);
    let then = Then::new(|pass, unfinished: Option<Unfinished>| {
        finish::withdrawn(pass, unfinished.map(Unfinished::into_outcome))
    });
    batches::start(pass, candidates, None, then)
}

pub fn after_delivery(
    pass: &mut Pass,
    manifests: Vec<ManifestStatus>,
    candidates: Vec<PruneCandidate>,
    hold: Option<Hold>,
) -> Plan {
    let worst = manifest_status::worst(&manifests, |manifest| &manifest.applied.outcome);
    let manifests = Some(manifests);
    if pass.policy().preview {
        return finish::delivered(pass, PassResult { applied: preview(worst, &candidates), manifests });
    }
    let then = Then::new(|pass, unfinished: Option<Unfinished>| {
        if unfinished.is_none() {
            // Nothing inherited is left, so from now on the inventory is this Work's own.
            pass.inventory.header.work_uid = Some(pass.work.uid.clone());
            pass.inventory.header.work_generation = Some(pass.work.generation);
        }
        finish::delivered(pass, PassResult { applied: applied(worst, unfinished), manifests })
    });
    batches::start(pass, candidates, hold, then)
}

/// The Work's `Applied` condition. A manifest that is not applied comes before an object that is not removed.
fn applied(worst: Option<Outcome>, unfinished: Option<Unfinished>) -> Outcome {
    match (worst, unfinished) {
        (Some(worst), Some(held @ Unfinished::Held(_))) => {
            Outcome { message: format!("{}; {}", worst.message, held.into_outcome().message), ..worst }
        }
        (Some(worst), _) => worst,
        (None, Some(unfinished)) => unfinished.into_outcome(),
        (None, None) => Outcome::ready(Reason::Applied, "every manifest is applied"),
    }
}

/// The `Applied` condition of a Work that only says what it would do.
fn preview(worst: Option<Outcome>, candidates: &[PruneCandidate]) -> Outcome {
    let mut message =
        "nothing is changed until policy.preview is false; status.manifestConditions shows what would be".to_owned();
    let (deleted, released): (Vec<_>, Vec<_>) = candidates.iter().partition(|candidate| candidate.may_be_deleted());
    for (verb, candidates) in [("delete", deleted), ("release", released)] {
        if !candidates.is_empty() {
            let objects = text::list(candidates.iter().map(|candidate| &candidate.identity), 10);
            message = format!("{message}; pruning would {verb} {objects}");
        }
    }
    match worst {
        Some(obstacle) if obstacle.reason != Reason::Preview => {
            Outcome { message: format!("{}; {message}", obstacle.message), ..obstacle }
        }
        _ => Outcome::waiting(Reason::Preview, message),
    }
}
