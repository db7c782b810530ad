//! Reads what the checks need from objects.

use std::{collections::BTreeMap, sync::Mutex};

use pennant_api::names::MANAGED_LABEL;
use pennant_manifest::digest;
use pennant_store::is_terminating;
use serde_json::Value;

pub const WORK: &str = "Work";
pub const PLACEMENT: &str = "ClusterResourcePlacement";
pub const REGISTRATION: &str = "ClusterRegistration";

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

pub fn uid(object: &Value) -> &str {
    object["metadata"]["uid"].as_str().unwrap()
}

/// It was released for a placement that wanted it. If that changes its mind before it arrives, the object stays so.
pub fn is_handed_on(object: &Value) -> bool {
    object["metadata"]["labels"][MANAGED_LABEL] == format!("created-{}", uid(object))
}

/// A condition, if it is about the object's present generation.
pub fn condition<'a>(object: &'a Value, type_: &str) -> Option<&'a Value> {
    let mut conditions = object["status"]["conditions"].as_array()?.iter();
    conditions.find(|found| found["type"] == type_ && found["observedGeneration"] == object["metadata"]["generation"])
}

pub fn is_true(object: &Value, type_: &str) -> bool {
    condition(object, type_).is_some_and(|found| found["status"] == "True")
}

/// By the digest that a Work with shared manifests names. There are only some hundred contents, so all histories share them.
static WRITTEN: Mutex<BTreeMap<String, &[Value]>> = Mutex::new(BTreeMap::new());

pub fn note_written(manifests: Vec<Value>) {
    let digest = digest::of_bytes(&serde_json::to_vec(&manifests).unwrap());
    WRITTEN.lock().unwrap().entry(digest).or_insert_with(|| manifests.leak());
}

pub fn manifests(work: &Value) -> &[Value] {
    let workload = &work["spec"]["workload"];
    let Some(digest) = workload["shared"]["archive"]["digest"].as_str() else {
        return workload["manifests"].as_array().map_or(&[], Vec::as_slice);
    };
    let written = WRITTEN.lock().unwrap().get(digest).copied();
    written.expect("a Work refers only to content that a user wrote")
}

/// Whether a Work that is to stay has a manifest for the object, however its kind is spelt.
pub fn lists(work: &Value, object: &str) -> bool {
    !is_terminating(work) && manifests(work).iter().any(|manifest| name(manifest) == object)
}

pub fn has_owner(object: &Value) -> bool {
    object["metadata"]["ownerReferences"].as_array().is_some_and(|owners| !owners.is_empty())
}

/// Whether a live object has the values of a manifest.
pub fn matches(live: &Value, manifest: &Value) -> bool {
    ["data", "spec"].iter().all(|field| live[field] == manifest[field])
}

pub fn is_in_conflict_with(work: &Value, rival: &str) -> bool {
    condition(work, "Applied").is_some_and(|applied| applied["reason"] == "Conflict")
        && work["status"].to_string().contains(&format!("Work {rival},"))
}
