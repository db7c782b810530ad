//! How the last pass over a Work ended, as far as a trial goes.

use std::sync::Arc;

use pennant_api::Reason;
use pennant_runtime::Digest;

use crate::member::{
    cut_off::record::group_of,
    model::{manifest_status::PassResult, spec::Spec, work::Work},
};

pub struct Standing {
    pub group: String,
    /// With its charts' objects.
    pub spec: Arc<Spec>,
    /// Which version of the Work the pass delivered. Absent for a stand-in.
    version: Option<Digest>,
    pub is_available: bool,
    /// Nothing is left to write or to prune.
    pub is_done: bool,
}

impl Standing {
    pub fn new(work: &Work, result: &PassResult) -> Self {
        let are_available = result.manifests.as_ref().is_some_and(|all| all.iter().all(|it| it.available.is_ready()));
        let is_applied = result.applied.is_ready() || result.applied.reason == Reason::Drifted;
        Self {
            group: group_of(work),
            spec: work.spec.clone(),
            version: work.spec.undo.is_none().then(|| version(work)),
            is_available: are_available && result.unavailable.is_none(),
            is_done: is_applied && result.held.is_none(),
        }
    }

    pub fn is_about(&self, work: &Work) -> bool {
        self.version == Some(version(work))
    }
}

fn version(work: &Work) -> Digest {
    Digest::of_json(&(&work.uid, work.generation, work.delivery.number, &work.delivery.retry))
}
