//! Names one list of objects on the hub.

use pennant_manifest::export;
use pennant_runtime::{Item, Kind, Path};

/// An empty field narrows nothing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Query {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
    pub labels: String,
    /// The values are wanted, as files of manifests, rather than the object.
    pub as_files: bool,
    /// The values are wanted as they are.
    pub as_bytes: bool,
    /// The values are wanted as texts, of each object with such a name.
    pub as_texts: Option<NameEnds>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NameEnds {
    pub start: String,
    pub end: String,
}

impl NameEnds {
    pub fn fit(&self, name: &str) -> bool {
        name.strip_prefix(&self.start).is_some_and(|rest| rest.ends_with(&self.end))
    }
}

impl Query {
    pub fn of(kind: &Kind, namespace: &str, name: &str) -> Self {
        let namespace = if kind.namespaced { namespace.into() } else { String::new() };
        Self {
            kind: kind.clone(),
            namespace,
            name: name.into(),
            labels: String::new(),
            as_files: false,
            as_bytes: false,
            as_texts: None,
        }
    }

    pub fn path(&self) -> Path {
        let mut path = if self.namespace.is_empty() { self.kind.all() } else { self.kind.within(&self.namespace) };
        if !self.name.is_empty() {
            path = path.only(&self.name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\="));
        }
        path.labelled(&self.labels)
    }

    /// Whether a change to this object of the query's kind may change the answer.
    pub fn covers(&self, item: &Item) -> bool {
        if !self.namespace.is_empty() && self.namespace != item.key.namespace {
            return false;
        }
        if !self.name.is_empty() {
            return self.name == item.key.name;
        }
        if let Some(ends) = &self.as_texts {
            return ends.fit(&item.key.name);
        }
        // Pods and their like change all the time, and are never copied.
        !item.decode().is_ok_and(|object| export::is_dependent(&object))
    }
}
