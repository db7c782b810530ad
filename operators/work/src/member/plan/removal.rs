//! Judges one object that is to leave a Work, as it is at that moment, and names the write that deletes or releases it.

use std::{sync::Arc, time::Instant};

use pennant_api::{
    names::MANAGED_LABEL,
    work::{AppliedResource, KEEP_LABEL},
};
use pennant_runtime::Key;
use serde_json::{Value, json};

use super::deletion::{self, Decision, Evidence, Facts, Guards, PruneCandidate, Release};
use crate::member::model::{
    field_managers,
    observed::RecordedObject,
    owners::{self, Owner},
    work::Work,
    writes::{Remove, RemoveRequest},
};

/// An object that is to leave the AppliedWork `owner`.
pub struct PendingRemoval {
    owner: Owner,
    grounds: Grounds,
}

enum Grounds {
    Unwanted { candidate: Box<PruneCandidate>, guards: Guards, spec_first_seen: Instant },
    OwnerIsGoing(Box<AppliedResource>),
}

pub struct Ruling {
    pub decision: Decision,
    /// Absent for a decision to wait.
    pub write: Option<Remove>,
}

impl PendingRemoval {
    pub(super) fn unwanted(owner: Owner, candidate: PruneCandidate, guards: Guards, spec_first_seen: Instant) -> Self {
        Self { owner, grounds: Grounds::Unwanted { candidate: candidate.into(), guards, spec_first_seen } }
    }

    /// Takes back the reference to an AppliedWork that turned out to be on its way out.
    pub(super) fn owner_is_going(owner: Owner, entry: AppliedResource) -> Self {
        Self { owner, grounds: Grounds::OwnerIsGoing(entry.into()) }
    }

    pub fn entry(&self) -> &AppliedResource {
        match &self.grounds {
            Grounds::Unwanted { candidate, .. } => &candidate.entry,
            Grounds::OwnerIsGoing(entry) => entry,
        }
    }

    /// `None` if the object is not the one that the Work had. `works` are all those that the agent knows by now.
    pub fn judge(&self, found: &RecordedObject, works: &[Arc<Work>], now: Instant) -> Option<Ruling> {
        let decision = match &self.grounds {
            Grounds::Unwanted { candidate, guards, spec_first_seen } => {
                let spec_age = now.saturating_duration_since(*spec_first_seen);
                let facts = Facts::gather(candidate, &found.live, &self.owner, works, spec_age)?;
                deletion::decide(guards, &Evidence::Read(facts))
            }
            Grounds::OwnerIsGoing(_) => deletion::decide(&Guards::default(), &Evidence::OwnerIsGoing),
        };
        Some(Ruling { write: write(&decision, found, self.entry(), &self.owner), decision })
    }
}

fn write(decision: &Decision, found: &RecordedObject, entry: &AppliedResource, owner: &Owner) -> Option<Remove> {
    let object = &found.live.object;
    let request = match decision {
        Decision::Wait(_) => return None,
        Decision::Delete => RemoveRequest::Delete {
            uid: found.live.uid().into(),
            resource_version: object["metadata"]["resourceVersion"].as_str().unwrap_or_default().into(),
        },
        Decision::Release(release) => RemoveRequest::MergePatch(release_patch(*release, object, entry, owner)),
    };
    let key = Key::new(&entry.identifier.namespace, &entry.identifier.name);
    Some(Remove { kind: found.kind.clone(), key, request })
}

fn release_patch(release: Release, object: &Value, entry: &AppliedResource, owner: &Owner) -> Value {
    let others: Vec<_> = owners::references(object).filter(|reference| reference["uid"] != *owner.uid).collect();
    let references = if others.is_empty() { Value::Null } else { json!(others) };
    let mut metadata = json!({"resourceVersion": object["metadata"]["resourceVersion"], "ownerReferences": references});
    match release {
        Release::ToOtherOwners { keep: false } => {}
        Release::ToOtherOwners { keep: true } => metadata["labels"] = json!({KEEP_LABEL: "true"}),
        Release::Wholly => {
            metadata["labels"] = json!({MANAGED_LABEL: null, KEEP_LABEL: null});
            if let Some(previous) = &entry.previous_manager
                && let Some(managed_fields) = field_managers::handed_back(object, previous)
            {
                metadata["managedFields"] = managed_fields.into();
            }
        }
    }
    json!({"metadata": metadata})
}
