//! Keeps a placement's Works on a cluster until the placements that depend on it have left that cluster.

use std::{collections::BTreeMap, sync::Arc};

use chrono::{DateTime, Utc};
use pennant_runtime::{Digest, Key};

use super::answers::{Dependent, OtherPlacement};
use crate::{graph, member::Member, placement::Placement, work::WorkSummary};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DependentsHold {
    /// In the order of their names.
    pub dependents: Vec<Dependent>,
    /// The same for all clusters that became unwanted together, and for as long as they are, so that one confirmation
    /// lasts while they go. It confirms no later removal.
    pub token: String,
}

impl DependentsHold {
    /// Nothing but a person will end it.
    pub fn is_lasting(&self) -> bool {
        self.dependents.iter().any(|dependent| !dependent.is_leaving)
    }
}

/// `None` if nothing holds the Works, which have been unwanted `since` then.
pub fn hold(placement: &Placement, since: DateTime<Utc>, dependents: &[Dependent]) -> Option<DependentsHold> {
    if dependents.is_empty() {
        return None;
    }
    let token = Digest::of(format!("dependents {} {}", placement.metadata.uid, since.timestamp())).short();
    if placement.confirms(&token) { None } else { Some(DependentsHold { dependents: dependents.to_vec(), token }) }
}

/// The dependents that `placement` has to wait for on a cluster with these `works`.
pub fn dependents_among(
    placement: &Placement,
    member: &Member,
    works: &[Arc<WorkSummary>],
    find: impl Fn(&Key) -> Option<OtherPlacement>,
) -> Vec<Dependent> {
    // A successor cannot become available until these Works go, and the dependents' successors wait for that one.
    let is_being_replaced = works.iter().any(|work| !work.terminating && work.rivals.contains(&placement.key));
    let mut leaving_by_name = BTreeMap::new();
    for work in works.iter().filter(|work| work.placement != placement.key) {
        // Its placement does not wait for a member that is offline, so it may be gone.
        if work.terminating && work.depended_on.contains(&placement.key) {
            leaving_by_name.entry(work.placement.name.clone()).or_insert(true);
            continue;
        }
        let Some(other) = find(&work.placement) else { continue };
        if !other.placement.dependencies().any(|dependency| dependency == placement.key) {
            continue;
        }
        let selector = other.intent().and_then(|intent| intent.selector.as_ref());
        let is_leaving =
            other.placement.is_deleted() || selector.is_some_and(|selector| !selector.matches(&member.labels));
        let is_in_cycle = || graph::chain(placement, &work.placement, |key| Some(find(key)?.placement)).is_some();
        // In both cases each would wait for the other.
        if is_leaving && (is_being_replaced || is_in_cycle()) {
            continue;
        }
        leaving_by_name.insert(work.placement.name.clone(), is_leaving);
    }
    leaving_by_name.into_iter().map(|(name, is_leaving)| Dependent { name, is_leaving }).collect()
}
