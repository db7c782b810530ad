//! How far a pass has brought one release's objects.

use pennant_api::Reason;
use pennant_runtime::Verdict;

use crate::member::{
    model::{manifest_status::ManifestStatus, spec::Spec},
    release::expansion::Content,
};

#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub has_crds: bool,
    /// Nothing stands before its objects but its hooks: no earlier wave, and no other owner.
    pub may_begin: bool,
    pub is_applied: bool,
    pub is_available: bool,
    pub lacks_namespace: bool,
}

impl Progress {
    /// `statuses` has one entry for each manifest of the `spec`.
    pub fn of(content: &Content, spec: &Spec, statuses: &[ManifestStatus], open_wave: Option<i32>) -> Self {
        let crds = || content.crds.iter().filter_map(|&at| statuses.get(at));
        let objects = || content.objects.iter().filter_map(|&at| statuses.get(at));
        let is_in_force =
            |status: &ManifestStatus| status.applied.is_ready() || status.applied.outcome.reason == Reason::Drifted;
        let is_refused = |status: &ManifestStatus| {
            let outcome = &status.applied.outcome;
            // A hook may bring a CRD, and what waits for a wave or a hook has not been refused.
            let is_own_doing =
                [Reason::UnknownKind, Reason::AwaitingWave, Reason::HookFailed].contains(&outcome.reason);
            (outcome.verdict == Verdict::Stalled && !is_own_doing && !is_in_force(status))
                || outcome.reason == Reason::ApplyFailed
        };
        let first_wave = content.objects.iter().map(|&at| spec.manifests[at].wave).min().unwrap_or(0);
        let has_crds = crds().all(|status| status.available.is_ready());
        Self {
            has_crds,
            may_begin: has_crds && !objects().any(is_refused) && open_wave.is_none_or(|open| open >= first_wave),
            is_applied: crds().chain(objects()).all(is_in_force),
            is_available: has_crds && objects().all(|status| status.available.is_ready()),
            lacks_namespace: objects().any(|status| status.applied.lacks_namespace()),
        }
    }
}
