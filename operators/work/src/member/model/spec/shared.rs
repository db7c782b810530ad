//! The manifests that a spec only refers to, before and after they are fetched.

use pennant_api::work::{SharedManifests, weight};
use serde_json::Value;

use super::{Spec, flaws};

#[derive(Clone)]
pub struct Shared {
    reference: SharedManifests,
    default_namespace: String,
    /// Of the manifests, once they are fetched.
    weight: Option<usize>,
}

impl Shared {
    pub fn awaited(reference: SharedManifests, default_namespace: &str) -> Self {
        Self { reference, default_namespace: default_namespace.into(), weight: None }
    }
}

impl Spec {
    pub fn is_shared(&self) -> bool {
        self.shared.is_some()
    }

    /// Until these are fetched it lists nothing, and may want anything.
    pub fn awaited_manifests(&self) -> Option<&SharedManifests> {
        self.shared.as_ref().filter(|shared| shared.weight.is_none()).map(|shared| &shared.reference)
    }

    pub fn is_whole(&self) -> bool {
        self.awaited_manifests().is_none()
    }

    /// With the manifests that it awaited.
    pub fn with_shared(&self, manifests: Vec<Value>) -> Self {
        let mut spec = self.clone();
        if let Some(shared) = &self.shared {
            spec.note_shared_weight(manifests.iter().map(weight).sum());
            spec.list(manifests, &shared.default_namespace);
        }
        spec
    }

    /// A new policy, a freeze or a deletion fetches nothing.
    pub fn with_shared_of(mut self, earlier: Option<&Self>) -> Self {
        let (Some(own), Some(earlier @ Self { shared: Some(fetched), .. })) = (&self.shared, earlier) else {
            return self;
        };
        let is_same = own.reference == fetched.reference
            && own.default_namespace == fetched.default_namespace
            && self.hooks.is_some() == earlier.hooks.is_some();
        if let Some(weight) = fetched.weight.filter(|_| is_same && self.flaw.is_none() && earlier.flaw.is_none()) {
            self.note_shared_weight(weight);
            earlier.manifests.iter().for_each(|manifest| self.add(manifest.clone()));
            self.hooks.clone_from(&earlier.hooks);
            self.listed = earlier.listed;
        }
        self
    }

    fn note_shared_weight(&mut self, weight: usize) {
        self.shared.iter_mut().for_each(|shared| shared.weight = Some(weight));
        self.weight += weight;
        self.flaw = self.flaw.take().or_else(|| flaws::of_size(self.weight));
    }
}
