//! An AppliedWork as the member last stored it, and the writes that change it.

use pennant_api::{
    names::ORPHAN_FINALIZER,
    work::{self as api, AppliedResource, AppliedWorkSpec, AppliedWorkStatus, INTENT_ANNOTATION, Identifier},
};
use pennant_manifest::Identity;
use pennant_runtime::{Item, Metadata, cache};
use serde::Deserialize;
use serde_json::{Value, json};

use super::owners::Owner;

/// A longer first status takes a write of its own, since the annotation is never removed.
const LONGEST_INTENT: usize = 32 * 1024;

pub struct AppliedWork {
    pub owner: Owner,
    pub terminating: bool,
    pub generation: i64,
    pub status: AppliedWorkStatus,
    resource_version: String,
    finalizers: Vec<String>,
    work_namespace: String,
}

/// An object of the API's type is written without a JSON value in between, which would take many times its size.
pub enum AppliedWorkWrite {
    Create(Box<api::AppliedWork>),
    MergePatch(Value),
    ReplaceStatus(Box<api::AppliedWork>),
}

impl AppliedWork {
    pub fn read(item: &Item) -> Option<Self> {
        #[derive(Deserialize)]
        struct Stored {
            metadata: Metadata,
            spec: AppliedWorkSpec,
            status: Option<AppliedWorkStatus>,
        }
        let Stored { metadata, spec, status } = cache::decoded(item)?;
        let intent = || serde_json::from_str(metadata.annotations.get(INTENT_ANNOTATION)?).ok();
        Some(Self {
            owner: Owner { name: item.key.name.clone(), uid: item.uid.clone() },
            terminating: metadata.is_terminating(),
            generation: metadata.generation,
            status: status.filter(|status| status.observed_generation >= 0).or_else(intent).unwrap_or_default(),
            resource_version: item.resource_version.clone(),
            finalizers: metadata.finalizers,
            work_namespace: spec.work_namespace,
        })
    }

    /// Whether a reference means this AppliedWork. One to an AppliedWork that is going counts for nothing.
    pub fn stands_behind(&self, reference: &Owner) -> bool {
        self.owner == *reference && !self.terminating
    }

    pub fn entry(&self, object: &Identity) -> Option<&AppliedResource> {
        let mut entries = self.status.applied_resources.iter();
        entries.find(|entry| entry.identifier.name == object.name && identity(&entry.identifier) == *object)
    }

    /// A creation cannot set the status, so that rides along in an annotation.
    pub fn creation(spec: &AppliedWorkSpec, status: &AppliedWorkStatus) -> AppliedWorkWrite {
        let mut object = api::AppliedWork::new(&spec.work_name, spec.clone());
        object.metadata.finalizers = Some(vec![ORPHAN_FINALIZER.into()]);
        let intent = json!(status).to_string();
        if intent.len() <= LONGEST_INTENT {
            object.metadata.annotations = Some([(INTENT_ANNOTATION.into(), intent)].into());
        }
        AppliedWorkWrite::Create(Box::new(object))
    }

    /// Puts back the orphan finalizer and the spec, if either is wrong.
    pub fn repair(&self, spec: &AppliedWorkSpec) -> Option<AppliedWorkWrite> {
        let has_finalizer = self.finalizers.iter().any(|finalizer| finalizer == ORPHAN_FINALIZER);
        if has_finalizer && self.work_namespace == spec.work_namespace {
            return None;
        }
        let mut finalizers = self.finalizers.clone();
        if !has_finalizer {
            finalizers.push(ORPHAN_FINALIZER.into());
        }
        let metadata = json!({"resourceVersion": self.resource_version, "finalizers": finalizers});
        Some(AppliedWorkWrite::MergePatch(json!({"metadata": metadata, "spec": spec})))
    }

    /// Stores the status, if it differs.
    pub fn status_update(&self, spec: &AppliedWorkSpec, status: AppliedWorkStatus) -> Option<AppliedWorkWrite> {
        if self.status == status {
            return None;
        }
        let mut object = api::AppliedWork::new(&spec.work_name, spec.clone());
        object.metadata.resource_version = Some(self.resource_version.clone());
        object.status = Some(status);
        Some(AppliedWorkWrite::ReplaceStatus(Box::new(object)))
    }
}

pub fn identity(identifier: &Identifier) -> Identity {
    Identity::from(identifier)
}
