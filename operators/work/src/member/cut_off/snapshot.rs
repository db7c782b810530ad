//! The manifests that are in force for a group's objects at one moment, charts' objects included.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use pennant_api::work::{AppliedResource, Identifier};
use pennant_manifest::Identity;
use pennant_runtime::Digest;
use serde::{Deserialize, Serialize};

use crate::member::model::{
    applied_work::{AppliedWork, identity},
    spec::Spec,
};

#[derive(Default, Serialize, Deserialize)]
pub struct Snapshot {
    pub objects: Vec<KeptObject>,
}

#[derive(Serialize, Deserialize)]
pub struct KeptObject {
    pub identifier: Identifier,
    pub digest: Option<String>,
    /// As JSON. Absent if the agent no longer knew it.
    pub manifest: Option<String>,
}

/// An object that is moving between two parts counts once.
fn entries(applied_works: &[Arc<AppliedWork>]) -> BTreeMap<Identity, &AppliedResource> {
    let entries = applied_works.iter().flat_map(|stored| &stored.status.applied_resources);
    entries.map(|entry| (identity(&entry.identifier), entry)).collect()
}

/// Changes with each write that a delivery makes, but not with the repair of drift.
pub fn inventory(applied_works: &[Arc<AppliedWork>]) -> Digest {
    let digest = |(Identity { group, kind, namespace, name }, entry): (Identity, &AppliedResource)| {
        Digest::of_json(&(group, kind, namespace, name, &entry.manifest_digest))
    };
    entries(applied_works).into_iter().map(digest).sum()
}

impl Snapshot {
    /// The inventory says which manifest each object has, so none gets in that was refused or is still waiting.
    pub fn take(applied_works: &[Arc<AppliedWork>], specs: &[Arc<Spec>]) -> Self {
        let manifests = specs.iter().flat_map(|spec| &spec.manifests);
        let known: HashMap<_, _> = manifests.map(|manifest| (&manifest.digest, manifest.text())).collect();
        let keep = |entry: &AppliedResource| KeptObject {
            identifier: entry.identifier.clone(),
            digest: entry.manifest_digest.clone(),
            manifest: entry.manifest_digest.as_ref().and_then(|digest| known.get(digest)).map(ToString::to_string),
        };
        Self { objects: entries(applied_works).into_values().filter(|entry| entry.uid.is_some()).map(keep).collect() }
    }

    pub fn unknown(&self) -> impl Iterator<Item = Identity> {
        self.objects.iter().filter(|object| object.manifest.is_none()).map(|object| identity(&object.identifier))
    }

    /// Takes the manifests that it lacks from an earlier snapshot.
    pub fn complete_from(&mut self, earlier: Self) {
        let known: HashMap<_, _> = earlier.objects.into_iter().filter_map(|it| it.digest.zip(it.manifest)).collect();
        for object in self.objects.iter_mut().filter(|object| object.manifest.is_none()) {
            object.manifest = object.digest.as_ref().and_then(|digest| known.get(digest)).cloned();
        }
    }
}
