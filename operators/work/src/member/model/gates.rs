//! What a Work's charts and hooks hold back in one pass.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use pennant_manifest::Identity;
use pennant_runtime::{Key, Outcome};

#[derive(Default)]
pub struct Gates {
    /// The manifests that may not create or change their object yet, by position. Drift is repaired all the same.
    pub waits: HashMap<usize, Arc<Outcome>>,
    /// Why nothing may be pruned yet.
    pub no_pruning: Option<Outcome>,
    /// What a render has lost, if a person has to confirm that.
    pub large_loss: Option<String>,
    /// The objects from a chart's `crds/`, which no policy deletes.
    pub never_deleted: HashSet<Identity>,
    pub uninstalls: Vec<Uninstall>,
}

/// A Helm release whose objects may not be deleted yet.
pub struct Uninstall {
    pub release: Key,
    /// Each both with and without its namespace.
    pub objects: HashSet<Identity>,
    /// How its `pre-delete` hooks stand. `None` until there is a [`Farewell`].
    pub hooks: Option<Outcome>,
}

/// What becomes of a release that its Work no longer wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Farewell {
    /// Something else wants its objects, or they ran before Pennant came. No delete hook runs.
    LivesOn,
    Uninstall,
}
