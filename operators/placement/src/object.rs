//! One manifest, kept as JSON text with all that is asked of it worked out once.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use pennant_api::work;
use pennant_manifest::{Identity, hook};
use pennant_runtime::Digest;
use serde_json::{Value, value::RawValue};

use crate::features::Features;

#[derive(Debug)]
pub struct Object {
    /// As the manifest spells it, so perhaps without the default namespace.
    pub identity: Identity,
    pub json: Box<RawValue>,
    pub digest: Digest,
    pub weight: usize,
    /// Found by a resource selector.
    pub from_hub: bool,
    /// Written for Helm to run at a certain moment, such as before an uninstall.
    pub is_hook: bool,
    /// What an agent must know to apply it.
    pub features: Features,
    /// The texts from Secrets that were put into it for one cluster.
    pub hidden: BTreeSet<String>,
    /// What it was before one cluster's overrides, if it has any.
    pub original: Option<Arc<Object>>,
}

impl Object {
    pub fn new(manifest: &Value, from_hub: bool) -> Result<Self, String> {
        let identity = Identity::of(manifest).map_err(|flaw| flaw.to_string())?;
        let json = serde_json::value::to_raw_value(manifest).map_err(|error| error.to_string())?;
        let digest = Digest::of_json(&(&json, from_hub));
        let is_hook = hook::is_hook(manifest);
        let features = Features::of_manifest(manifest);
        let weight = work::weight(manifest);
        Ok(Self {
            identity,
            digest,
            json,
            weight,
            from_hub,
            is_hook,
            features,
            hidden: BTreeSet::new(),
            original: None,
        })
    }

    pub fn hiding(self, hidden: BTreeSet<String>) -> Self {
        if hidden.is_empty() {
            return self;
        }
        let digest = Digest::of_json(&(self.digest, &hidden));
        Self { digest, weight: self.weight + work::stored_size(&hidden), hidden, ..self }
    }

    /// Whether substitution could change it.
    pub fn may_have_references(&self) -> bool {
        self.json.get().contains("$(")
    }

    pub fn value(&self) -> Result<Value, String> {
        serde_json::from_str(self.json.get()).map_err(|error| error.to_string())
    }
}

/// Values by identity, where the hub cannot tell whether a kind has namespaces or which one a member will fill in.
/// An identity without a namespace therefore stands for that name in any.
pub struct ObjectMap<T>(HashMap<Identity, Vec<Entry<T>>>);

struct Entry<T> {
    namespace: String,
    value: T,
}

impl<T> ObjectMap<T> {
    /// The last value given for this object, preferring one with the very same namespace.
    pub fn get(&self, identity: &Identity) -> Option<&T> {
        let entries = self.0.get(&Identity { namespace: String::new(), ..identity.clone() })?;
        let exact = entries.iter().rfind(|entry| entry.namespace == identity.namespace);
        let in_any_namespace =
            || entries.iter().rfind(|entry| entry.namespace.is_empty() || identity.namespace.is_empty());
        exact.or_else(in_any_namespace).map(|entry| &entry.value)
    }

    pub fn contains(&self, identity: &Identity) -> bool {
        self.get(identity).is_some()
    }
}

impl<T> FromIterator<(Identity, T)> for ObjectMap<T> {
    fn from_iter<I: IntoIterator<Item = (Identity, T)>>(entries: I) -> Self {
        let mut map = Self(HashMap::new());
        for (mut identity, value) in entries {
            let namespace = std::mem::take(&mut identity.namespace);
            map.0.entry(identity).or_default().push(Entry { namespace, value });
        }
        map
    }
}
