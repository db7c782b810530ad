//! What a deletion may have to know beyond its candidate. It is looked up only when the decision asks for it.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use pennant_manifest::Identity;
use pennant_runtime::{Catalog, Digest, Key, Kind};

use super::intent::Intent;
use crate::{
    clock::Millis,
    placement::Placement,
    source::{Listing, Presence},
    work::{ClusterWorks, WorkSummary},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Question {
    /// What do the other placements mean to deliver, and what have they given this cluster?
    Neighbours {
        cluster: String,
    },
    /// Which placements that depend on this one are still on this cluster?
    Dependents {
        cluster: String,
    },
    Catalog,
    /// What does this Work list? Works with the same digest list the same.
    Listing {
        work: Key,
        digest: Digest,
    },
    /// Is this cluster-scoped object on the hub?
    Presence {
        kind: Box<Kind>,
        name: String,
    },
    /// Can objects of this kind still be listed?
    Served(Box<Kind>),
}

/// The other placements, as they concern one cluster.
pub struct Neighbours {
    pub cluster: String,
    pub placements: Vec<OtherPlacement>,
    /// The cluster's Works, of all placements.
    pub works: Vec<Arc<WorkSummary>>,
}

pub struct OtherPlacement {
    pub placement: Arc<Placement>,
    /// Absent until it has had a pass.
    pub intent: Option<Arc<Intent>>,
}

/// A placement that depends on this one, and has Works on the cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dependent {
    pub name: String,
    /// It is deleted, or no longer selects the cluster.
    pub is_leaving: bool,
}

impl Neighbours {
    pub fn works_of(&self, placement: &Key) -> ClusterWorks {
        ClusterWorks::new(self.works.iter().filter(|work| work.placement == *placement).cloned().collect())
    }

    /// As exactly as it is known.
    pub fn created_at(&self, placement: &Placement) -> Millis {
        let intents =
            self.placements.iter().filter(|other| other.placement.key == placement.key).flat_map(|own| &own.intent);
        let seen = intents.filter(|intent| intent.uid == placement.metadata.uid).map(|intent| intent.created_at).next();
        seen.unwrap_or_else(|| placement.metadata.creation_timestamp.timestamp_millis())
    }
}

impl OtherPlacement {
    /// `None` until it has had a pass at its present spec.
    pub fn intent(&self) -> Option<&Intent> {
        self.intent.as_deref().filter(|intent| intent.is_of(&self.placement))
    }
}

#[derive(Default)]
pub struct Answers {
    neighbours: Option<Neighbours>,
    /// With the cluster that they are on.
    dependents: Option<(String, Vec<Dependent>)>,
    catalog: Option<Catalog>,
    /// By digest, since most clusters have the same.
    listings: HashMap<Digest, Vec<Identity>>,
    presences: HashMap<(Kind, String), Presence>,
    served: HashSet<Kind>,
}

impl Answers {
    /// Keeps only the catalog and the listings, which serve for as long as a hand-over lasts.
    pub fn for_next_pass(self) -> Self {
        Self { catalog: self.catalog, listings: self.listings, ..Self::default() }
    }

    pub fn has_neighbours(&self) -> bool {
        self.neighbours.is_some()
    }

    pub fn neighbours(&self, cluster: &str) -> Result<&Neighbours, Question> {
        match &self.neighbours {
            Some(neighbours) if neighbours.cluster == cluster => Ok(neighbours),
            _ => Err(Question::Neighbours { cluster: cluster.into() }),
        }
    }

    pub fn set_neighbours(&mut self, neighbours: Neighbours) {
        self.neighbours = Some(neighbours);
    }

    pub fn dependents(&self, cluster: &str) -> Result<&[Dependent], Question> {
        match &self.dependents {
            Some((answered, dependents)) if answered == cluster => Ok(dependents),
            _ => Err(Question::Dependents { cluster: cluster.into() }),
        }
    }

    pub fn set_dependents(&mut self, cluster: String, dependents: Vec<Dependent>) {
        self.dependents = Some((cluster, dependents));
    }

    pub fn catalog(&self) -> Result<&Catalog, Question> {
        self.catalog.as_ref().ok_or(Question::Catalog)
    }

    pub fn set_catalog(&mut self, catalog: Catalog) {
        self.catalog = Some(catalog);
    }

    /// The objects are sorted, and as [`locate`] gives them, so ask for the catalog first.
    pub fn listing(&self, work: Key, digest: Digest) -> Result<&[Identity], Question> {
        self.listings.get(&digest).map(Vec::as_slice).ok_or(Question::Listing { work, digest })
    }

    pub fn add_listing(&mut self, digest: Digest, Listing { objects, default_namespace }: Listing) {
        let no_catalog = Catalog::default();
        let catalog = self.catalog.as_ref().unwrap_or(&no_catalog);
        let mut located: Vec<_> =
            objects.into_iter().map(|object| locate(catalog, object, default_namespace.as_deref())).collect();
        located.sort();
        self.listings.insert(digest, located);
    }

    pub fn presence(&self, kind: &Kind, name: &str) -> Result<Presence, Question> {
        let known = self.presences.get(&(kind.clone(), name.into())).copied();
        known.ok_or_else(|| Question::Presence { kind: Box::new(kind.clone()), name: name.into() })
    }

    pub fn add_presence(&mut self, kind: Kind, name: String, presence: Presence) {
        self.presences.insert((kind, name), presence);
    }

    pub fn served(&self, kind: &Kind) -> Result<(), Question> {
        if self.served.contains(kind) { Ok(()) } else { Err(Question::Served(Box::new(kind.clone()))) }
    }

    pub fn add_served(&mut self, kind: Kind) {
        self.served.insert(kind);
    }
}

/// Fills in the namespace, if the hub serves the kind and so knows whether it has one.
fn locate(catalog: &Catalog, object: Identity, default_namespace: Option<&str>) -> Identity {
    match catalog.of_kind(&object.group, &object.kind) {
        Some(resource) => object.scoped(resource.kind.namespaced, default_namespace.unwrap_or("default")),
        None => object,
    }
}
