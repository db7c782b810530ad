//! Checks an override, and applies it to one object.

pub mod substitute;

use pennant_api::placement::{Override, PatchOperation, PatchVerb};
use pennant_manifest::{Identity, patch};

use self::substitute::{Facts, Hidden};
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

/// The patch as it holds for one cluster. An error never quotes a value, which may be a Secret's.
pub fn patch_for(change: &Override, facts: &Facts, hidden: &mut Hidden) -> Result<Vec<PatchOperation>, String> {
    let steps = change.patch.iter().enumerate().map(|(index, step)| {
        substituted(step, facts, hidden).map_err(|cause| format!("patch[{index}] at {}: {cause}", step.path))
    });
    steps.collect()
}

/// The object's identity after these overrides, whether or not they all apply. A name or namespace that a failing step
/// or reference would set is empty.
pub fn rename<'a>(
    object: &Object,
    changes: impl Iterator<Item = &'a Override>,
    facts: &Facts,
    is_template: bool,
    fallback: &str,
) -> Identity {
    const NAME: &str = "/metadata/name";
    const NAMESPACE: &str = "/metadata/namespace";
    let sets = |step: &PatchOperation, field: &str| [field, "/metadata", ""].contains(&step.path.as_str());
    let renames =
        |step: &&PatchOperation| [NAME, NAMESPACE, "/kind", "/apiVersion"].iter().any(|field| sets(step, field));
    let steps: Vec<_> = changes.flat_map(|change| &change.patch).filter(renames).collect();
    let has_references =
        is_template && [&object.identity.name, &object.identity.namespace].iter().any(|text| text.contains("$("));
    if steps.is_empty() && !has_references {
        return object.identity.clone().scoped(true, fallback);
    }
    let mut manifest = object.value().unwrap_or_default();
    let mut open = Vec::new();
    for field in [NAME, NAMESPACE] {
        if has_references
            && let Some(text) = manifest.pointer_mut(field)
            && substitute::substitute(text, facts, &mut Hidden::new()).is_err()
        {
            open.push(field);
        }
    }
    for step in steps {
        if substituted(step, facts, &mut Hidden::new())
            .and_then(|step| patch::apply_step(&step, &mut manifest))
            .is_err()
        {
            open.extend([NAME, NAMESPACE].into_iter().filter(|field| sets(step, field)));
        }
    }
    let mut identity = Identity::of(&manifest).unwrap_or_else(|_| object.identity.clone()).scoped(true, fallback);
    for (field, text) in [(NAME, &mut identity.name), (NAMESPACE, &mut identity.namespace)] {
        if open.contains(&field) {
            text.clear();
        }
    }
    identity
}

fn substituted(step: &PatchOperation, facts: &Facts, hidden: &mut Hidden) -> Result<PatchOperation, String> {
    let mut step = step.clone();
    step.value.iter_mut().try_for_each(|value| substitute::substitute(value, facts, hidden))?;
    Ok(step)
}
