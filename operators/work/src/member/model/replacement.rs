//! The update that stands in for an apply which would empty a map or a list.
//!
//! A server-side apply leaves null where it removes the last key or item, and a custom resource's schema refuses that.

use pennant_manifest::{
    field_paths::{self, FieldPath, in_object},
    fields,
    normalize::is_empty,
};
use serde_json::Value;

use super::{
    desired::DesiredObject,
    field_managers::{self, FieldOwners, Reach},
    observed::merged,
};

/// Not Pennant's own name, so that the update's entry in `managedFields` can be told from any other and removed.
pub const MANAGER: &str = "pennant-update";

pub struct Replacement {
    /// With the whole change, so that the object is never half changed.
    pub object: Value,
    emptied: Vec<FieldPath>,
}

impl Replacement {
    /// `None` if an apply will do.
    pub fn of(desired: &DesiredObject, live: &Value, reach: Reach) -> Option<Self> {
        let object = merged(desired, live, reach);
        let FieldOwners { mut ours, theirs } = FieldOwners::of(live);
        fields::add(&mut ours, &theirs);
        let is_emptied = |set: &Value, value: Option<&Value>| !fields::is_leaf(set) && value.is_some_and(is_empty);
        let mut emptied = field_paths::find(&ours, &object, &is_emptied);
        emptied.retain(|path| !field_managers::is_in_metadata(path) && !is_empty(in_object(live, path)));
        if emptied.is_empty() { None } else { Some(Self { object, emptied }) }
    }

    /// The `managedFields` for the `replaced` object, with which the apply that follows finds nothing to remove.
    pub fn managed_fields(&self, replaced: &Value) -> Vec<Value> {
        let others = field_managers::entries(replaced).filter(|entry| entry["manager"] != MANAGER);
        let mut all: Vec<_> = others.cloned().collect();
        for set in all.iter_mut().filter_map(|entry| entry.get_mut("fieldsV1")) {
            for path in &self.emptied {
                fields::take_at(set, path);
            }
        }
        all
    }
}
