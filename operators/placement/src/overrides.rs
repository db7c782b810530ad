//! Checks an override, and applies it to one object.

pub mod substitute;

use pennant_api::{
    placement::{Override, PatchOperation, PatchVerb, Target},
    work::{MAX_WEIGHT, stored_size},
};
use pennant_manifest::Identity;
use serde_json::{Value, json};

use self::substitute::Facts;
use crate::object::Object;

/// Finds what would fail on every cluster.
pub fn check(change: &Override) -> Result<(), String> {
    change.patch.iter().enumerate().try_for_each(|(index, step)| {
        let takes_value = matches!(step.op, PatchVerb::Add | PatchVerb::Replace | PatchVerb::Test);
        let checked = match &step.value {
            None if takes_value => Err("give a value; to unset a field, use op: remove".into()),
            value => value.iter().try_for_each(substitute::check).and_then(|()| operation(step, None).map(drop)),
        };
        checked.map_err(|cause| format!("patch[{index}]: {cause}"))
    })
}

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

/// An error never quotes a value, which may be a Secret's.
pub fn apply(change: &Override, manifest: &mut Value, facts: Facts) -> Result<(), String> {
    change.patch.iter().enumerate().try_for_each(|(index, step)| {
        apply_step(step, manifest, facts).map_err(|cause| format!("patch[{index}] at {}: {cause}", step.path))
    })
}

/// The object's identity after these overrides, whether or not they all apply. A name or namespace that a failing step
/// would set is empty.
pub fn rename<'a>(
    object: &Object,
    changes: impl Iterator<Item = &'a Override>,
    facts: Facts,
    fallback: &str,
) -> Identity {
    const NAME: &str = "/metadata/name";
    const NAMESPACE: &str = "/metadata/namespace";
    let sets = |step: &PatchOperation, field: &str| [field, "/metadata", ""].contains(&step.path.as_str());
    let renames =
        |step: &&PatchOperation| [NAME, NAMESPACE, "/kind", "/apiVersion"].iter().any(|field| sets(step, field));
    let steps: Vec<_> = changes.flat_map(|change| &change.patch).filter(renames).collect();
    if steps.is_empty() {
        return object.identity.clone().scoped(true, fallback);
    }
    let mut manifest = object.value().unwrap_or_default();
    let failed: Vec<_> = steps.into_iter().filter(|step| apply_step(step, &mut manifest, facts).is_err()).collect();
    let mut identity = Identity::of(&manifest).unwrap_or_else(|_| object.identity.clone()).scoped(true, fallback);
    for (field, text) in [(NAME, &mut identity.name), (NAMESPACE, &mut identity.namespace)] {
        if failed.iter().any(|step| sets(step, field)) {
            text.clear();
        }
    }
    identity
}

fn apply_step(step: &PatchOperation, manifest: &mut Value, facts: Facts) -> Result<(), String> {
    let mut value = step.value.clone();
    value.iter_mut().try_for_each(|value| substitute::substitute(value, facts))?;
    json_patch::patch_unsafe(manifest, &[operation(step, value)?]).map_err(|error| match error.kind {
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

fn operation(step: &PatchOperation, value: Option<Value>) -> Result<json_patch::PatchOperation, String> {
    serde_json::from_value(json!({"op": step.op, "path": step.path, "from": step.from, "value": value}))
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
