//! The little of a member's control plane that a store lacks: discovery, validation, apply and garbage collection.

use pennant_api::names::FIELD_MANAGER;
use pennant_runtime::{
    Key, Kind, Result,
    kinds::{APPLIED_WORK, CONFIG_MAP, DEPLOYMENT, NAMESPACE},
};
use pennant_store::{Store, is_terminating, key_of, refusal};
use serde_json::{Map, Value, json};

use crate::member::model::{observed::KindName, owners, writes::NO_VERSION};

pub static SERVED: [&Kind; 3] = [&CONFIG_MAP, &NAMESPACE, &DEPLOYMENT];

pub fn discover(name: &KindName) -> Option<Kind> {
    SERVED.into_iter().find(|served| served.kind == name.kind && served.api_version() == name.api_version).cloned()
}

pub fn validate(object: &Value) -> Result<()> {
    if object["kind"] == *CONFIG_MAP.kind && object["data"].get("bad key").is_some() {
        return Err(refusal(422, "data[bad key]: Invalid value"));
    }
    Ok(())
}

/// A server-side apply that takes every field, but for the status and for what others have put in the metadata.
pub fn apply(member: &mut Store, kind: &Kind, mut object: Value) -> Result<Value> {
    let key = key_of(&object);
    let exists = member.get(&kind.kind, &key).is_some();
    let must_exist = !object["metadata"]["uid"].is_null();
    let must_be_absent = !must_exist && object["metadata"]["resourceVersion"] == NO_VERSION;
    if (exists && must_be_absent) || (!exists && must_exist) {
        return Err(refusal(409, "it has been modified"));
    }
    validate(&object)?;
    object["metadata"]["managedFields"] = json!([managed_fields_entry(&object)]);
    if !exists {
        return member.create(object);
    }
    member.update(&kind.kind, &key, |live| {
        keep_what_others_wrote(live, &mut object);
        *live = object;
    })
}

fn managed_fields_entry(object: &Value) -> Value {
    let mut fields = field_set(object);
    if let Value::Object(metadata) = &mut fields["f:metadata"] {
        metadata.retain(|field, _| field == "f:labels" || field == "f:annotations");
    }
    let mut entry = json!({"manager": FIELD_MANAGER, "operation": "Apply", "apiVersion": object["apiVersion"]});
    entry["fieldsV1"] = fields;
    entry
}

/// Every list counts as atomic.
fn field_set(value: &Value) -> Value {
    let fields = value.as_object().into_iter().flatten();
    Value::Object(fields.map(|(name, field)| (format!("f:{name}"), field_set(field))).collect::<Map<_, _>>())
}

fn keep_what_others_wrote(live: &Value, object: &mut Value) {
    if let Some(status) = live.get("status") {
        object["status"] = status.clone();
    }
    let metadata = &mut object["metadata"];
    for field in ["uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "finalizers"] {
        if let (None, Some(value)) = (metadata.get(field), live["metadata"].get(field)) {
            metadata[field] = value.clone();
        }
    }
    let mut entries = live["metadata"]["managedFields"].as_array().into_iter().flatten();
    let ours = entries.find(|entry| entry["manager"] == FIELD_MANAGER).unwrap_or(&Value::Null);
    for place in ["labels", "annotations"] {
        let applied_before = &ours["fieldsV1"]["f:metadata"][format!("f:{place}")];
        for (key, value) in live["metadata"][place].as_object().into_iter().flatten() {
            if applied_before[format!("f:{key}")].is_null() && metadata[place].get(key).is_none() {
                metadata[place][key] = value.clone();
            }
        }
    }
    if let Value::Array(references) = &mut metadata["ownerReferences"] {
        references
            .extend(owners::references(live).filter(|reference| reference["kind"] != *APPLIED_WORK.kind).cloned());
    }
}

pub fn merge_patch(member: &mut Store, kind: &Kind, key: &Key, patch: &Value) -> Result<Value> {
    member.update(&kind.kind, key, |object| json_patch::merge(object, patch))
}

pub fn delete(member: &mut Store, kind: &Kind, key: &Key, resource_version: &str) -> Result<()> {
    if member.get(&kind.kind, key).is_some_and(|live| live["metadata"]["resourceVersion"] != resource_version) {
        return Err(refusal(409, "it has been modified"));
    }
    member.delete(&kind.kind, key)
}

/// Orphans the objects of each AppliedWork that is being deleted, and then lets it go.
pub fn collect_garbage(member: &mut Store) {
    let going: Vec<_> = member.list(&APPLIED_WORK.kind).filter(|owner| is_terminating(owner)).cloned().collect();
    // The collector does not die with the agent.
    let writes_left = member.writes_left.take();
    for owner in going {
        let is_to_owner = |reference: &Value| reference["uid"] == owner["metadata"]["uid"];
        let owned: Vec<_> =
            member.all().filter(|object| owners::references(object).any(is_to_owner)).cloned().collect();
        for object in owned {
            let _ = member.update(object["kind"].as_str().unwrap_or_default(), &key_of(&object), |object| {
                if let Value::Array(references) = &mut object["metadata"]["ownerReferences"] {
                    references.retain(|reference| !is_to_owner(reference));
                }
            });
        }
        let _ = member.update(&APPLIED_WORK.kind, &key_of(&owner), |owner| owner["metadata"]["finalizers"] = json!([]));
    }
    member.writes_left = writes_left;
}
