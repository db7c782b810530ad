//! Aims an override at objects, and applies its JSON Patch.

use pennant_api::{
    placement::{PatchOperation, PatchVerb, Target},
    work::{MAX_WEIGHT, stored_size},
};
use serde_json::{Value, json};

use crate::Identity;

pub fn aims_at(target: &Target, object: &Identity, default_namespace: &str) -> bool {
    let namespace = if object.namespace.is_empty() { default_namespace } else { &object.namespace };
    let fits = |wanted: &Option<String>, actual: &str| wanted.as_ref().is_none_or(|wanted| wanted == actual);
    // These have no namespace, which the hub cannot know of every kind. A plain Cluster, as of a database, has one.
    let is_cluster_wide = object.kind.strip_prefix("Cluster").is_some_and(|rest| !rest.is_empty())
        || CLUSTER_WIDE.contains(&object.kind.as_str());
    fits(&target.group, &object.group)
        && fits(&target.kind, &object.kind)
        && fits(&target.name, &object.name)
        && fits(&target.namespace, if is_cluster_wide { &object.namespace } else { namespace })
}

const CLUSTER_WIDE: [&str; 10] = [
    "APIService",
    "CustomResourceDefinition",
    "IngressClass",
    "MutatingWebhookConfiguration",
    "Namespace",
    "PersistentVolume",
    "PriorityClass",
    "RuntimeClass",
    "StorageClass",
    "ValidatingWebhookConfiguration",
];

/// An error never quotes a value, which may be a Secret's. It leaves the earlier steps applied.
pub fn apply(patch: &[PatchOperation], manifest: &mut Value) -> Result<(), String> {
    patch.iter().enumerate().try_for_each(|(index, step)| {
        apply_step(step, manifest).map_err(|cause| format!("patch[{index}] at {}: {cause}", step.path))
    })
}

/// Finds a `path` or `from` that no object could have.
pub fn check_pointers(step: &PatchOperation) -> Result<(), String> {
    operation(step).map(drop)
}

pub fn apply_step(step: &PatchOperation, manifest: &mut Value) -> Result<(), String> {
    json_patch::patch_unsafe(manifest, &[operation(step)?]).map_err(|error| match error.kind {
        json_patch::PatchErrorKind::InvalidPointer => "the object has no such field, or none to add it to".into(),
        kind => kind.to_string(),
    })?;
    // Each copy can double the object, and each move can deepen it.
    if matches!(step.op, PatchVerb::Copy | PatchVerb::Move) && depth(manifest) > MAX_DEPTH {
        return Err(format!("the object gets nested over {MAX_DEPTH} deep"));
    }
    if step.op == PatchVerb::Copy && stored_size(manifest) > MAX_WEIGHT {
        return Err("the object grows larger than a Work".into());
    }
    Ok(())
}

const MAX_DEPTH: usize = 110;

fn depth(value: &Value) -> usize {
    let items = value.as_array().into_iter().flatten();
    let fields = value.as_object().into_iter().flat_map(|fields| fields.values());
    items.chain(fields).map(|inner| depth(inner) + 1).max().unwrap_or(0)
}

fn operation(step: &PatchOperation) -> Result<json_patch::PatchOperation, String> {
    serde_json::from_value(json!({"op": step.op, "path": step.path, "from": step.from, "value": step.value}))
        .map_err(|_| "path and from must be JSON Pointers, with ~0 for ~ and ~1 for / within a key".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_namespace_is_the_default_one_only_for_kinds_that_have_namespaces() {
        let target = Target { namespace: Some("shop".into()), ..Target::default() };
        let hits = |kind: &str| aims_at(&target, &Identity { kind: kind.into(), ..Identity::default() }, "shop");
        assert_eq!(["Service", "Cluster", "ClusterRole", "Namespace"].map(hits), [true, true, false, false]);
    }
}
