//! Moves fields between field managers: to Pennant on a takeover or a repair, and back on a release.

use std::collections::BTreeSet;

use pennant_api::{
    names::{FIELD_MANAGER, MANAGED_LABEL},
    work::PreviousManager,
};
use pennant_manifest::{
    displaced::displaced,
    field_paths::{self, FieldPath, in_set},
    fields,
};
use serde_json::{Value, json};

/// Ways of changing an object by hand. What they add is drift.
const BY_HAND: [&str; 9] = [
    "kubectl",
    "kubectl-client-side-apply",
    "kubectl-create",
    "kubectl-replace",
    "kubectl-run",
    "kubectl-expose",
    "kubectl-edit",
    "kubectl-set",
    "kubectl-patch",
];
/// The other tools that a takeover replaces.
const DEPLOYERS: [&str; 5] =
    ["helm", "helm-controller", "kustomize-controller", "argocd-controller", "argocd-application-controller"];

/// Whose fields become Pennant's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Drift,
    Takeover,
}

/// The sets of Pennant's fields and of everybody else's.
pub struct FieldOwners {
    pub ours: Value,
    pub theirs: Value,
}

impl FieldOwners {
    pub fn of(object: &Value) -> Self {
        Self::among(entries(object))
    }

    pub fn among<'a>(entries: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut owners = Self { ours: json!({"f:kind": {}}), theirs: json!({}) };
        for entry in entries {
            fields::add(if is_ours(entry) { &mut owners.ours } else { &mut owners.theirs }, &entry["fieldsV1"]);
        }
        owners
    }
}

pub fn entries(object: &Value) -> impl Iterator<Item = &Value> {
    object["metadata"]["managedFields"].as_array().into_iter().flatten()
}

fn name(entry: &Value) -> &str {
    entry["manager"].as_str().unwrap_or_default()
}

fn is_ours(entry: &Value) -> bool {
    name(entry) == FIELD_MANAGER && entry["operation"] == "Apply"
}

pub fn is_by_hand(manager: &str) -> bool {
    BY_HAND.contains(&manager)
}

fn yields(entry: &Value, reach: Reach) -> bool {
    entry["subresource"] != "status"
        && (is_by_hand(name(entry)) || (reach == Reach::Takeover && DEPLOYERS.contains(&name(entry))))
}

/// Pennant's fields, and those added by hand outside `metadata`. Any drift changes the values in this set.
pub fn watched(object: &Value) -> Value {
    let mut set = json!({"f:kind": {}});
    for entry in entries(object).filter(|entry| is_ours(entry) || yields(entry, Reach::Drift)) {
        let owned = entry["fieldsV1"].as_object().into_iter().flatten();
        for (field, inner) in owned.filter(|(field, _)| is_ours(entry) || *field != "f:metadata") {
            fields::add(&mut set[field], inner);
        }
    }
    set
}

/// Whether another manager has written more than the status.
pub fn has_other_writers(object: &Value) -> bool {
    entries(object).any(|entry| !is_ours(entry) && entry["subresource"] != "status")
}

/// The tool that applied the object. Among several, the one that deploys outranks one that edits.
pub fn previous(object: &Value) -> Option<PreviousManager> {
    let rank = |entry: &&Value| DEPLOYERS.iter().chain(&BY_HAND).position(|known| *known == name(entry));
    let entry = entries(object)
        .filter(|entry| yields(entry, Reach::Takeover) && entry["subresource"].is_null())
        .min_by_key(rank)?;
    Some(PreviousManager { name: name(entry).into(), operation: entry["operation"].as_str()?.into() })
}

/// The object's `managedFields` once Pennant has what an apply of `wanted` must be able to remove, if that changes them.
/// That includes the `cleared` fields, whoever has them.
pub fn migrated(live: &Value, wanted: &Value, reach: Reach, cleared: &[FieldPath]) -> Option<Vec<Value>> {
    let mut all: Vec<Value> = entries(live).cloned().collect();
    let mut moved = json!({});
    let mut version = live["apiVersion"].clone();
    for entry in all.iter_mut().filter(|entry| yields(entry, reach)) {
        let Some(Value::Object(owned)) = entry.get_mut("fieldsV1") else { continue };
        let mut stays = owned.remove("f:metadata").map_or(json!({}), |metadata| json!({"f:metadata": metadata}));
        owned.remove("f:status");
        fields::add(&mut moved, &Value::Object(std::mem::take(owned)));
        for place in ["labels", "annotations"] {
            for key in wanted["metadata"][place].as_object().into_iter().flat_map(|marks| marks.keys()) {
                fields::take(&mut stays, &["metadata", place, key]).inspect(|taken| fields::add(&mut moved, taken));
            }
        }
        entry["fieldsV1"] = stays;
        if entry["subresource"].is_null() {
            version = entry["apiVersion"].clone();
        }
    }
    let mut ours = FieldOwners::among(&all).ours;
    fields::add(&mut ours, &moved);
    let claimed = [displaced(live, wanted, &ours).as_slice(), cleared].concat();
    for path in claimed.iter().filter(|path| in_set(&ours, path).is_null()) {
        fields::add(&mut moved, &field_paths::to_set(path));
    }
    for entry in all.iter_mut().filter(|entry| !is_ours(entry)) {
        for path in claimed.iter().chain(&dropped_from(entry, &ours, wanted)) {
            let taken = entry.get_mut("fieldsV1").and_then(|set| fields::take_at(set, path));
            taken.inspect(|taken| fields::add(&mut moved, taken));
        }
    }
    if fields::is_leaf(&moved) {
        return None;
    }
    all.retain(|entry| !fields::is_leaf(&entry["fieldsV1"]));
    give(&mut all, FIELD_MANAGER, "Apply", &version, &moved);
    Some(all)
}

/// The fields that have left the manifest, and that this manager shares only because it wrote the same manifest
/// before, as an unknown tool or a restore does. A controller that shares one field with Pennant keeps it.
fn dropped_from(entry: &Value, ours: &Value, wanted: &Value) -> Vec<FieldPath> {
    let theirs = &entry["fieldsV1"];
    if entry["operation"] != "Update" || !entry["subresource"].is_null() || !field_paths::overlap(ours, theirs) {
        return Vec::new();
    }
    let is_stated = |set: &Value, value: Option<&Value>| fields::has_root(set) && value.is_some();
    if field_paths::find(theirs, wanted, &is_stated).iter().all(|path| is_in_metadata(path)) {
        return Vec::new();
    }
    // An object's other annotations stay, even when the manifest loses its last one.
    let mut wanted = wanted.clone();
    if let Some(Value::Object(metadata)) = wanted.get_mut("metadata") {
        metadata.entry("annotations").or_insert(json!({}));
    }
    let mut dropped = field_paths::find(ours, &wanted, &|_, value| value.is_none());
    dropped.retain(|path| field_paths::overlap(in_set(ours, path), in_set(theirs, path)));
    dropped
}

pub fn is_in_metadata(path: &[String]) -> bool {
    path.first().is_some_and(|field| field == "f:metadata")
}

/// The versions other than the object's own in which managers have written it.
pub fn other_versions(live: &Value) -> BTreeSet<&str> {
    let versions = entries(live).filter_map(|entry| entry["apiVersion"].as_str());
    versions.filter(|version| live["apiVersion"] != *version).collect()
}

/// The object's `managedFields` with its own version in place of the `retired` ones.
pub fn without_versions(live: &Value, retired: &[&str]) -> Vec<Value> {
    let mut all = Vec::<Value>::new();
    for mut entry in entries(live).cloned() {
        if retired.iter().any(|version| entry["apiVersion"] == *version) {
            entry["apiVersion"] = live["apiVersion"].clone();
        }
        let key = ["manager", "operation", "subresource", "apiVersion"];
        match all
            .iter_mut()
            .find(|earlier| earlier.is_object() && key.iter().all(|field| earlier[field] == entry[field]))
        {
            Some(earlier) => fields::add(&mut earlier["fieldsV1"], &entry["fieldsV1"]),
            None => all.push(entry),
        }
    }
    all
}

/// The object's `managedFields` with Pennant's fields handed back. What `kubectl scale` left goes along, or the next
/// server-side apply would conflict with it.
pub fn handed_back(live: &Value, to: &PreviousManager) -> Option<Vec<Value>> {
    let version = &entries(live).find(|entry| is_ours(entry))?["apiVersion"];
    let is_scale = |entry: &Value| name(entry).starts_with("kubectl") && entry["subresource"] == "scale";
    let (leaving, mut all): (Vec<_>, Vec<_>) =
        entries(live).cloned().partition(|entry| is_ours(entry) || is_scale(entry));
    let mut moved = json!({});
    leaving.iter().for_each(|entry| fields::add(&mut moved, &entry["fieldsV1"]));
    fields::take(&mut moved, &["metadata", "ownerReferences"]);
    fields::take(&mut moved, &["metadata", "labels", MANAGED_LABEL]);
    give(&mut all, &to.name, &to.operation, version, &moved);
    Some(all)
}

fn give(all: &mut Vec<Value>, manager: &str, operation: &str, version: &Value, set: &Value) {
    let is_managers = |entry: &&mut Value| {
        name(entry) == manager && entry["operation"] == operation && entry["subresource"].is_null()
    };
    match all.iter_mut().find(is_managers) {
        Some(entry) => fields::add(&mut entry["fieldsV1"], set),
        None => all.push(json!({
            "manager": manager, "operation": operation, "apiVersion": version, "fieldsType": "FieldsV1", "fieldsV1": set,
        })),
    }
}

/// The manager whose fields a repair has changed. Among several, the last to write.
pub fn overruled(before: &Value, after: &Value) -> Option<String> {
    all_overruled(before, after).pop()
}

/// In the order of their last writes.
pub fn all_overruled(before: &Value, after: &Value) -> Vec<String> {
    let lost = |entry: &&Value| {
        let mut set = entry["fieldsV1"].clone();
        fields::take(&mut set, &["status"]);
        !fields::is_leaf(&set) && fields::project(before, &set) != fields::project(after, &set)
    };
    let others = entries(before).filter(|entry| !is_ours(entry) && entry["subresource"] != "status");
    let mut overruled: Vec<_> = others.filter(lost).collect();
    overruled.sort_by_key(|entry| entry["time"].as_str());
    overruled.into_iter().map(|entry| name(entry).to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_takeover_moves_the_tools_fields_but_not_its_labels_nor_a_controllers() {
        let entry = |manager, operation, set| json!({"manager": manager, "operation": operation, "fieldsV1": set});
        let labels = |set| json!({"f:metadata": {"f:labels": set}});
        let mut helm = labels(json!({"f:app": {}, "f:chart": {}}));
        helm["f:spec"] = json!({"f:a": {}});
        let all = [entry("helm", "Apply", helm.clone()), entry("operator", "Update", json!({"f:spec": {"f:b": {}}}))];
        let mut live = json!({"metadata": {"managedFields": all}});
        let wanted = json!({"metadata": {"labels": {"app": "web"}}});
        assert_eq!(migrated(&live, &wanted, Reach::Drift, &[]), None);

        let (tool, moved) = (previous(&live).unwrap(), migrated(&live, &wanted, Reach::Takeover, &[]).unwrap());
        assert_eq!((&moved[0]["fieldsV1"], &moved[1]), (&labels(json!({"f:chart": {}})), &all[1]));
        live["metadata"]["managedFields"] = json!(moved);
        assert_eq!(handed_back(&live, &tool).unwrap(), all);
    }

    #[test]
    fn a_dropped_field_is_taken_from_the_manifests_earlier_author_but_not_from_a_controller() {
        let both = json!({"f:spec": {"f:a": {}, "f:b": {}}});
        let shared_with = |set: &Value| {
            let ours = json!({"manager": "pennant", "operation": "Apply", "fieldsV1": both});
            let live = json!({"metadata": {"managedFields": [ours, {"manager": "x", "operation": "Update", "fieldsV1": set}]}});
            migrated(&live, &json!({"spec": {"a": 1}}), Reach::Drift, &[])
        };
        assert_eq!(shared_with(&both).unwrap()[1]["fieldsV1"], json!({"f:spec": {"f:a": {}}}));
        assert_eq!(shared_with(&json!({"f:spec": {"f:b": {}}})), None);
    }

    #[test]
    fn a_managers_fields_in_a_retired_version_join_those_in_the_present_one() {
        let entry =
            |version, set| json!({"manager": "x", "operation": "Update", "apiVersion": version, "fieldsV1": set});
        let all = [entry("x.io/v0", json!({"f:a": {}})), entry("x.io/v1", json!({"f:b": {}}))];
        let live = json!({"apiVersion": "x.io/v1", "metadata": {"managedFields": all}});
        assert_eq!(without_versions(&live, &["x.io/v0"]), [entry("x.io/v1", json!({"f:a": {}, "f:b": {}}))]);
    }
}
