//! How far a rollout has come: in each stage, towards its end, and towards its deadline.

use super::{
    assessment::Assessment,
    closed_gates::{Closed, ClosedGates},
    rules::{Marks, Rules},
};
use crate::clock::Millis;

#[derive(Clone, Debug, Default)]
pub struct StageProgress {
    /// The stage's position in the spec.
    pub index: usize,
    pub clusters: usize,
    /// Some cluster waits for the change, or holds a slot.
    pub is_busy: bool,
    /// Some cluster waits for its maintenance window.
    pub awaits_window: bool,
    /// Some cluster holds a slot, or waits for anything else.
    pub is_moving: bool,
    pub closed: Closed,
    /// Some cluster shows that the change is good.
    pub is_vouched_for: bool,
    /// When the last of its clusters to prove the change in this rollout does so.
    pub last_proof: Option<Millis>,
    pub soak: Millis,
}

impl StageProgress {
    pub fn soak_ends(&self) -> Option<Millis> {
        if self.soak == 0 {
            return None;
        }
        self.last_proof.map(|proof| proof.saturating_add(self.soak))
    }
}

/// The stages that have clusters, in order.
pub fn stages(clusters: &[Assessment], rules: &Rules, closed: &ClosedGates) -> Vec<StageProgress> {
    let empty = |(index, &soak)| StageProgress { index, soak, closed: closed.at(index), ..StageProgress::default() };
    let mut stages: Vec<_> = rules.soaks.iter().enumerate().map(empty).collect();
    for cluster in clusters {
        let Some(stage) = stages.get_mut(cluster.state.stage) else { continue };
        stage.clusters += 1;
        stage.is_busy |= cluster.state.is_pending() || cluster.holds_slot;
        stage.awaits_window |= cluster.state.awaits_window;
        stage.is_moving |= (cluster.state.is_pending() || cluster.holds_slot) && !cluster.state.awaits_window;
        stage.is_vouched_for |= cluster.vouches();
        if cluster.state.is_updated() && cluster.is_unsettled && !cluster.state.frozen {
            stage.last_proof = stage.last_proof.max(cluster.proven_at);
        }
    }
    stages.retain(|stage| stage.clusters > 0);
    stages
}

/// Moves the marks up to the newest delivery, once the rollout has reached every cluster and worked on one.
pub fn advance(marks: Marks, clusters: &[Assessment]) -> Marks {
    let holders = || clusters.iter().filter(|cluster| cluster.holds_slot).map(|cluster| cluster.state);
    let has_reached_all = !clusters.iter().any(|cluster| cluster.state.is_pending());
    let has_worked = clusters.iter().any(|cluster| cluster.state.is_updated() && cluster.is_proven);
    let is_undecided = holders().any(|holder| holder.in_doubt || (holder.connected && !holder.is_failing()));
    if !has_reached_all || !has_worked || is_undecided {
        return marks;
    }
    let newest =
        clusters.iter().filter_map(|cluster| cluster.state.delivery).map(|delivery| delivery.at).fold(0, Ord::max);
    let has_broken_one = holders().any(|holder| holder.connected && holder.is_failing());
    Marks {
        reached: marks.reached.max(newest),
        settled: if has_broken_one { marks.settled } else { marks.settled.max(newest) },
    }
}

/// Whether the marks have moved past all that the clusters were given, and nothing is left to give.
pub fn is_complete(marks: Marks, clusters: &[Assessment]) -> bool {
    let mut deliveries = clusters.iter().filter_map(|cluster| cluster.state.delivery);
    deliveries.all(|delivery| delivery.at <= marks.settled)
        && !clusters.iter().any(|cluster| cluster.state.is_pending())
        && clusters.iter().any(|cluster| cluster.state.is_updated() && cluster.is_proven)
}

/// When the revision is stalled, unless a cluster recovers first.
pub fn stalls_at(clusters: &[Assessment], rules: &Rules) -> Option<Millis> {
    let last_progress = clusters.iter().filter_map(Assessment::progressed_at).fold(0, Ord::max);
    let waiting_since = if clusters.iter().any(Assessment::is_stuck) {
        last_progress
    } else {
        failing_everywhere_since(clusters)?.max(last_progress)
    };
    Some(waiting_since.saturating_add(rules.deadline))
}

/// Clusters that were failing before take no slot. A revision that has reached only such ones must stall all the same.
fn failing_everywhere_since(clusters: &[Assessment]) -> Option<Millis> {
    let has_it_available = |cluster: &Assessment| {
        cluster.state.is_available() && (cluster.state.is_updated() || cluster.state.got_this_revision())
    };
    if clusters.iter().any(has_it_available) {
        return None;
    }
    clusters.iter().filter_map(Assessment::failing_since).max()
}

/// When the next cluster will have been available for `minReady`.
pub fn next_proof(clusters: &[Assessment]) -> Option<Millis> {
    clusters.iter().filter(|cluster| !cluster.is_proven).filter_map(|cluster| cluster.proven_at).min()
}
