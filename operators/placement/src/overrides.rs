//! Checks an override, and applies it to one object.

pub mod substitute;

use pennant_api::placement::{Override, PatchOperation, PatchVerb};
use pennant_manifest::{Identity, patch};
use serde_json::Value;

use self::substitute::Facts;
use crate::object::Object;

/// Finds what would fail on every cluster.
pub fn check(change: &Override) -> Result<(), String> {
    change.patch.iter().enumerate().try_for_each(|(index, step)| {
        let takes_value = matches!(step.op, PatchVerb::Add | PatchVerb::Replace | PatchVerb::Test);
        let checked = match &step.value {
            None if takes_value => Err("give a value; to unset a field, use op: remove".into()),
            value => value.iter().try_for_each(substitute::check).and_then(|()| patch::check_pointers(step)),
        };
        checked.map_err(|cause| format!("patch[{index}]: {cause}"))
    })
}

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
    patch::apply_step(&substituted(step, facts)?, manifest)
}

fn substituted(step: &PatchOperation, facts: Facts) -> Result<PatchOperation, String> {
    let mut step = step.clone();
    step.value.iter_mut().try_for_each(|value| substitute::substitute(value, facts))?;
    Ok(step)
}
