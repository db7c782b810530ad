//! A resource selector's `exclude`: the objects that it leaves on the hub.

use std::{collections::BTreeSet, sync::Arc};

use pennant_api::{Labels, placement::Exclusion};
use pennant_manifest::Identity;
use pennant_runtime::Kind;

use super::found::Found;
use crate::object::Object;

/// The objects that no exclusion fits. The others are added to `excluded`.
pub fn sift<'a>(found: &'a Found, exclusions: &[Exclusion], excluded: &mut BTreeSet<Identity>) -> Vec<&'a Arc<Object>> {
    let mut kept = Vec::new();
    for (object, labels) in found.objects.iter().zip(&found.labels) {
        if exclusions.iter().any(|exclusion| fits(exclusion, &object.identity, labels)) {
            excluded.insert(object.identity.clone());
        } else {
            kept.push(object);
        }
    }
    kept
}

/// Whether every object of the kind is left out, so that it does not matter if they can be read.
pub fn cover(exclusions: &[Exclusion], kind: &Kind) -> bool {
    exclusions.iter().any(|Exclusion { group, kind: wanted, name, label_selector }| {
        name.is_none() && label_selector.is_none() && is(group, &kind.group) && is(wanted, &kind.kind)
    })
}

fn fits(Exclusion { group, kind, name, label_selector }: &Exclusion, object: &Identity, labels: &Labels) -> bool {
    is(group, &object.group)
        && is(kind, &object.kind)
        && is(name, &object.name)
        && label_selector.as_ref().is_none_or(|selector| selector.matches(labels))
}

fn is(wanted: &Option<String>, actual: &str) -> bool {
    wanted.as_ref().is_none_or(|wanted| wanted == actual)
}
