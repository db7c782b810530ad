//! The objects that a Work manages: the entries of its AppliedWork, as one pass changes them.

use std::collections::BTreeMap;

use pennant_api::work::{AppliedResource, AppliedWorkStatus, Origin};
use pennant_manifest::Identity;

use super::applied_work::identity;

pub struct Inventory {
    /// The AppliedWork's status, but for its entries.
    pub header: AppliedWorkStatus,
    entries: BTreeMap<Identity, AppliedResource>,
}

impl Inventory {
    pub fn new(mut status: AppliedWorkStatus) -> Self {
        let entries = std::mem::take(&mut status.applied_resources);
        let entries = entries.into_iter().map(|entry| (identity(&entry.identifier), entry)).collect();
        Self { header: status, entries }
    }

    pub fn get(&self, object: &Identity) -> Option<&AppliedResource> {
        self.entries.get(object)
    }

    pub fn get_mut(&mut self, object: &Identity) -> Option<&mut AppliedResource> {
        self.entries.get_mut(object)
    }

    pub fn insert(&mut self, entry: AppliedResource) {
        self.entries.insert(identity(&entry.identifier), entry);
    }

    pub fn remove(&mut self, object: &Identity) {
        self.entries.remove(object);
    }

    pub fn entries(&self) -> impl Iterator<Item = (&Identity, &AppliedResource)> {
        self.entries.iter()
    }

    pub fn to_status(&self, observed_generation: i64) -> AppliedWorkStatus {
        let mut applied_resources: Vec<_> = self.entries.values().cloned().collect();
        applied_resources.sort_by_key(|entry| entry.identifier.ordinal);
        AppliedWorkStatus { observed_generation, applied_resources, ..self.header.clone() }
    }
}

/// The origin of the object with this UID, which a Work owns. Only a creation is begun without a UID on record.
pub fn origin(entry: Option<&AppliedResource>, uid: &str) -> Origin {
    match entry {
        Some(AppliedResource { uid: None, origin, .. }) => origin.unwrap_or(Origin::Created),
        Some(AppliedResource { uid: Some(known), origin: Some(origin), .. }) if known == uid => *origin,
        _ => Origin::Adopted,
    }
}

/// The origin of an object that has the Work's ownerReference. If its UID is not the recorded one, something has made
/// it anew as the Work's, and it is what the earlier one was.
pub fn origin_of_owned(entry: Option<&AppliedResource>) -> Origin {
    origin(entry, entry.and_then(|entry| entry.uid.as_deref()).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_whose_creation_was_interrupted_counts_as_created() {
        assert_eq!(origin(Some(&AppliedResource::default()), "1"), Origin::Created);
    }

    #[test]
    fn an_object_that_replaced_a_created_one_counts_as_adopted() {
        let entry = AppliedResource { uid: Some("1".into()), origin: Some(Origin::Created), ..Default::default() };
        assert_eq!(origin(Some(&entry), "1"), Origin::Created);
        assert_eq!(origin(Some(&entry), "2"), Origin::Adopted);
    }
}
