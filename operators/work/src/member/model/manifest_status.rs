//! How each manifest of a Work stands at the end of a pass, and the Work as a whole.

use pennant_api::{
    Reason,
    work::{DeletionRequest, Identifier, Origin},
};
use pennant_runtime::{Outcome, Verdict};

use super::{applied_work::identity, apply_result::ApplyResult};

pub struct ManifestStatus {
    pub identifier: Identifier,
    pub origin: Option<Origin>,
    pub applied: ApplyResult,
    pub available: Outcome,
}

pub struct PassResult {
    pub applied: Outcome,
    /// `None` if the manifests were not looked at.
    pub manifests: Option<Vec<ManifestStatus>>,
    /// Why objects are not pruned, which outranks all else in `Ready`.
    pub held: Option<Outcome>,
    pub deletion_request: Option<DeletionRequest>,
    /// Whether the charts' objects are known. `None` for a Work without charts.
    pub rendered: Option<Outcome>,
    /// Why the Work is not available, even if all its objects are.
    pub unavailable: Option<Outcome>,
}

impl PassResult {
    pub fn without_manifests(applied: Outcome) -> Self {
        Self::new(applied, None)
    }

    pub fn new(applied: Outcome, manifests: Option<Vec<ManifestStatus>>) -> Self {
        Self { applied, manifests, held: None, deletion_request: None, rendered: None, unavailable: None }
    }

    /// Whether calls to the member's API server failed, for no fault of the Work's.
    pub fn has_failed_calls(&self) -> bool {
        matches!(self.applied.reason, Reason::ApplyFailed | Reason::AppliedWorkFailed | Reason::RemovalFailed)
    }

    /// Whether the Work wants an object that another Work holds.
    pub fn has_conflict(&self) -> bool {
        self.applied.reason == Reason::Conflict
            || self.manifests.iter().flatten().any(|manifest| manifest.applied.outcome.reason == Reason::Conflict)
    }
}

/// The worst of the manifests' outcomes in one aspect, with the object that it is about. `None` if all are ready.
pub fn worst(manifests: &[ManifestStatus], aspect: fn(&ManifestStatus) -> &Outcome) -> Option<Outcome> {
    let not_ready = || manifests.iter().filter(|manifest| !aspect(manifest).is_ready());
    let worst = not_ready().min_by_key(|manifest| {
        let rank = match aspect(manifest).verdict {
            Verdict::Stalled => 0,
            Verdict::Reconciling => 1,
            Verdict::Waiting | Verdict::Ready => 2,
        };
        // A cause comes before what only waits for it. The hub goes by this reason to tell a conflict.
        (rank, aspect(manifest).reason == Reason::AwaitingWave)
    })?;
    let object = identity(&worst.identifier);
    let is_named = !object.kind.is_empty() && !object.name.is_empty();
    let subject = if is_named { object.to_string() } else { format!("manifest {}", worst.identifier.ordinal) };
    let others = match not_ready().count() - 1 {
        0 => String::new(),
        more => format!(" (and {more} more in the Work's status.manifestConditions)"),
    };
    let Outcome { verdict, reason, message } = aspect(worst);
    Some(Outcome::new(*verdict, *reason, format!("{subject}: {message}{others}")))
}
