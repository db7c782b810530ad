//! Finds the stages that lack an approval or a verification, and the clusters that those hold back.
//!
//! A fix may overtake an earlier stage and its soak. Nothing overtakes these.

use super::{
    cluster_state::ClusterState,
    rules::{Marks, Rules, StageRules},
};
use crate::clock::Millis;

/// What is closed at one stage. Nothing is at one without clusters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Closed {
    /// It is not approved, and a cluster of it or of a later stage lacks the change.
    pub awaits_approval: bool,
    /// Its last delivery, if that has yet to be verified.
    pub unverified: Option<Millis>,
    /// It is all frozen, or has a `verify` and no cluster with the change to run it on.
    pub lacks_witness: bool,
    /// Its `verify` is running, or will once its clusters have the change.
    awaits_verification: bool,
}

/// One for each stage of the spec.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClosedGates(Vec<Closed>);

impl ClosedGates {
    pub fn new(states: &[ClusterState], rules: &Rules, marks: Marks) -> Self {
        let lacks_change = |state: &&ClusterState| !state.is_updated() && !state.frozen;
        let last_outdated = states.iter().filter(lacks_change).map(|state| state.stage).max();
        let closed = |(index, stage): (usize, &StageRules)| {
            let clusters: Vec<_> = states.iter().filter(|state| state.stage == index).collect();
            Closed::new(&clusters, stage, last_outdated >= Some(index), marks)
        };
        Self(rules.stages.iter().enumerate().map(closed).collect())
    }

    pub fn at(&self, stage: usize) -> Closed {
        self.0.get(stage).copied().unwrap_or_default()
    }

    /// The rollout is not over, even if no cluster that could take the change lacks it.
    pub fn any(&self) -> bool {
        self.0.iter().any(|closed| closed.awaits_approval || closed.unverified.is_some() || closed.lacks_witness)
    }

    /// A cluster that has had this revision is past the verification of the stages before it.
    pub fn hold_back(&self, cluster: &ClusterState) -> bool {
        let awaits_approval = self.0.iter().take(cluster.stage + 1).any(|closed| closed.awaits_approval);
        let awaits_verification = self.0.iter().take(cluster.stage).any(|closed| closed.awaits_verification);
        cluster.is_pending() && (awaits_approval || (awaits_verification && !cluster.got_this_revision()))
    }
}

impl Closed {
    fn new(clusters: &[&ClusterState], stage: &StageRules, is_change_ahead: bool, marks: Marks) -> Self {
        if clusters.is_empty() {
            return Self::default();
        }
        let unverified = |cluster: &&ClusterState| {
            let at = cluster.delivery?.at;
            (stage.verifies && at > stage.verified_through.max(marks.settled)).then_some(at)
        };
        let witnesses = || clusters.iter().copied().filter(|cluster| cluster.is_updated() && !cluster.frozen);
        let has_something_to_show =
            clusters.iter().any(|cluster| !cluster.is_updated() || unverified(cluster).is_some());
        let needs_witness = stage.verifies || clusters.iter().all(|cluster| cluster.frozen);
        let lacks_witness = has_something_to_show && needs_witness && witnesses().next().is_none();
        let unverified = witnesses().filter_map(|cluster| unverified(&cluster)).max();
        let is_under_way = clusters.iter().any(|cluster| cluster.is_pending());
        Self {
            awaits_approval: stage.lacks_approval && is_change_ahead,
            unverified,
            lacks_witness,
            awaits_verification: stage.verifies && (is_under_way || lacks_witness || unverified.is_some()),
        }
    }
}
