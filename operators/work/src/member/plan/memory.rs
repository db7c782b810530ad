//! What is remembered of a Work between passes. Losing it costs reads, and no write to an object.

use std::{sync::Arc, time::Instant};

use pennant_api::work::DeletionRequest;
use pennant_runtime::Digest;

use super::drift_backoff::DriftBackoff;
use crate::member::model::{
    applied_work::AppliedWork, apply_result::ApplyResult, desired::DesiredObject, spec::Spec, summary::Summary,
};

#[derive(Default)]
pub struct Memory {
    /// The spec that the checks are about.
    spec: Option<Arc<Spec>>,
    /// One for each manifest.
    checks: Vec<Option<Check>>,
    /// The AppliedWork as it last was, so that deleting it does not change what its objects' origin is.
    pub(super) applied_work: Option<Arc<AppliedWork>>,
    /// What the hub has been asked, and when.
    pub(super) deletion_request: Option<(DeletionRequest, Instant)>,
}

/// What the last look at an object found. It holds until the object changes or `retry_at` comes.
pub(super) struct Check {
    pub result: ApplyResult,
    /// The object, if it exists.
    pub summary: Option<Arc<Summary>>,
    pub retry_at: Option<Instant>,
    /// The content that the watch shows for as long as the object is unchanged.
    pub watched_content: Option<Digest>,
    pub ignored_fields: usize,
    /// How many times in a row it had to be polled.
    pub polls: u32,
    pub drift_backoff: Option<DriftBackoff>,
    /// A write is due, and waits for a wave, a render or a hook.
    pub is_waiting: bool,
}

impl Memory {
    /// Drops the checks, unless they were made for this spec and this AppliedWork.
    pub(super) fn align(&mut self, spec: &Arc<Spec>, applied_work: Option<&AppliedWork>) {
        let remembered_owner = self.applied_work.as_ref().map(|remembered| &remembered.owner);
        let same_owner = remembered_owner == applied_work.map(|stored| &stored.owner);
        let same_spec = self.spec.as_ref().is_some_and(|remembered| Arc::ptr_eq(remembered, spec));
        if !same_owner || !same_spec {
            self.spec = Some(spec.clone());
            self.deletion_request = None;
            self.checks = spec.manifests.iter().map(|_| None).collect();
        }
    }

    /// Makes the next pass start without checks.
    pub(super) fn distrust_checks(&mut self) {
        self.spec = None;
    }

    pub(super) fn check(&self, desired: &DesiredObject) -> Option<&Check> {
        self.checks[desired.ordinal].as_ref()
    }

    pub(super) fn check_mut(&mut self, desired: &DesiredObject) -> &mut Option<Check> {
        &mut self.checks[desired.ordinal]
    }
}
