//! Turns a decision to delete or release an object into the write that does it.

use pennant_api::{
    names::MANAGED_LABEL,
    work::{AppliedResource, KEEP_LABEL},
};
use pennant_runtime::Key;
use serde_json::{Value, json};

use super::{
    deletion::{self, Decision, Evidence, Guards, Release},
    step::{Action, Look, Plan, Then},
};
use crate::member::model::{
    field_managers,
    observed::{RecordedObject, RecordedObjects},
    owners::{self, Owner},
    writes::{Remove, RemoveRequest},
};

/// `None` for a decision to wait. `owner` is the AppliedWork that the object leaves.
pub fn write(decision: &Decision, found: &RecordedObject, entry: &AppliedResource, owner: &Owner) -> Option<Remove> {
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

/// Takes back the references to an AppliedWork that turned out to be on its way out, before the garbage collector acts
/// on them. It is tried once, whatever comes of it.
pub fn disown(entries: Vec<AppliedResource>, done: Then<()>) -> Plan {
    let identifiers = entries.iter().map(|entry| entry.identifier.clone()).collect();
    let then = Then::new(move |pass, RecordedObjects { objects, .. }| {
        let decision = deletion::decide(&Guards::default(), &Evidence::OwnerIsGoing);
        let mut removes = Vec::new();
        for (entry, found) in entries.iter().zip(objects) {
            if let (Ok(Some(found)), Some(owner)) = (found, pass.owner()) {
                removes.extend(write(&decision, &found, entry, owner));
            }
        }
        Plan::Execute(Action::Remove(removes, Then::new(|pass, _| done.plan(pass, ()))))
    });
    Plan::Observe(Look::RecordedObjects(identifiers, then))
}
