//! Moves fields between field managers: to Pennant on a takeover or a repair, and back on a release.

use pennant_api::{
    names::{FIELD_MANAGER, MANAGED_LABEL},
    work::PreviousManager,
};
use pennant_manifest::fields;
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

fn entries(object: &Value) -> impl Iterator<Item = &Value> {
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

/// The tool that applied the object. Among several, the one that deploys outranks one that edits.
pub fn previous(object: &Value) -> Option<PreviousManager> {
    let rank = |entry: &&Value| DEPLOYERS.iter().chain(&BY_HAND).position(|known| *known == name(entry));
    let entry = entries(object)
        .filter(|entry| yields(entry, Reach::Takeover) && entry["subresource"].is_null())
        .min_by_key(rank)?;
    Some(PreviousManager { name: name(entry).into(), operation: entry["operation"].as_str()?.into() })
}

/// The object's `managedFields` once Pennant has what an apply of `wanted` must be able to remove, if that changes them.
pub fn migrated(live: &Value, wanted: &Value, reach: Reach) -> Option<Vec<Value>> {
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
    // The server defaults `rollingUpdate` without an owner, and then refuses it beside another strategy.
    for strategy in ["strategy", "updateStrategy"] {
        let is_other = matches!(wanted["spec"][strategy]["type"].as_str(), Some("Recreate" | "OnDelete"));
        if is_other
            && live["spec"][strategy]["rollingUpdate"].is_object()
            && wanted["spec"][strategy]["rollingUpdate"].is_null()
        {
            fields::add(&mut moved, &json!({"f:spec": {format!("f:{strategy}"): {"f:rollingUpdate": {".": {}}}}}));
        }
    }
    if fields::is_leaf(&moved) {
        return None;
    }
    all.retain(|entry| !fields::is_leaf(&entry["fieldsV1"]));
    give(&mut all, FIELD_MANAGER, "Apply", &version, &moved);
    Some(all)
}

/// Pennant's fields and everybody else's, after a migration.
pub fn split(live: &Value, wanted: &Value, reach: Reach) -> (Value, Value) {
    let (mut ours, mut theirs) = (json!({"f:kind": {}}), json!({}));
    for entry in migrated(live, wanted, reach).unwrap_or_else(|| entries(live).cloned().collect()) {
        fields::add(if is_ours(&entry) { &mut ours } else { &mut theirs }, &entry["fieldsV1"]);
    }
    (ours, theirs)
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

/// The manager whose fields a repair has changed.
pub fn overruled(before: &Value, after: &Value) -> Option<String> {
    let lost = |entry: &&Value| {
        let mut set = entry["fieldsV1"].clone();
        fields::take(&mut set, &["status"]);
        !fields::is_leaf(&set) && fields::project(before, &set) != fields::project(after, &set)
    };
    let others = entries(before).filter(|entry| !is_ours(entry) && entry["subresource"] != "status");
    others.filter(lost).max_by_key(|entry| entry["time"].as_str()).map(|entry| name(entry).to_owned())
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
        assert_eq!(migrated(&live, &wanted, Reach::Drift), None);

        let (tool, moved) = (previous(&live).unwrap(), migrated(&live, &wanted, Reach::Takeover).unwrap());
        assert_eq!((&moved[0]["fieldsV1"], &moved[1]), (&labels(json!({"f:chart": {}})), &all[1]));
        live["metadata"]["managedFields"] = json!(moved);
        assert_eq!(handed_back(&live, &tool).unwrap(), all);
    }
}
