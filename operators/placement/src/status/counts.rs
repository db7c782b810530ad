//! Counts how many of the selected clusters are how far.

use pennant_api::placement::ClusterCounts;

use crate::rollout::{Need, TargetCluster};

#[derive(Default)]
pub struct Counts {
    /// As in `status.clusters`.
    pub shown: ClusterCounts,
    /// Frozen without this revision. Like offline ones, they are not waited for.
    pub frozen: usize,
    /// The counts from here on are of the other connected clusters only.
    pub connected: usize,
    pub applied: usize,
    /// Available at this revision.
    pub done: usize,
    pub blocked: usize,
}

impl Counts {
    pub fn of(selected: &[&TargetCluster]) -> Self {
        let mut counts = Self::default();
        for target in selected {
            let TargetCluster { state, applied, .. } = target;
            counts.shown.selected += 1;
            counts.shown.updated += u32::from(state.is_updated());
            counts.shown.applied += u32::from(*applied);
            counts.shown.available += u32::from(target.is_available());
            if state.frozen && !state.is_updated() {
                counts.frozen += 1;
            } else if state.connected {
                counts.connected += 1;
                counts.applied += usize::from(*applied);
                counts.done += usize::from(state.is_updated() && target.is_available());
                counts.blocked += usize::from(state.need == Need::Blocked);
            }
        }
        counts
    }

    /// Accounts for the clusters that `status.clusters.available` has and `done` does not.
    pub fn note_on_earlier_revisions(&self) -> String {
        match (self.shown.available as usize).saturating_sub(self.done) {
            0 => String::new(),
            others => format!(" (and an earlier one on {others})"),
        }
    }
}

/// How many entries a list has no room for, if any.
pub fn omitted(all: usize, room: usize) -> Option<u32> {
    if all > room { u32::try_from(all - room).ok() } else { None }
}
