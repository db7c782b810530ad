//! How far each stage is, as counts and as a bar.

use chrono::{DateTime, Utc};
use pennant_api::{
    condition::STALLED,
    placement::{ClusterCounts, PlacementStatus, StageState, StageStatus},
    work::AVAILABLE,
};
use pennant_query::table::harmless;
use serde::Serialize;
use serde_json::Value;

use super::clusters::{ClusterState, Target};
use crate::status::object;

/// The one stage of a placement that has none.
const ALL: &str = "(all)";

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Stage {
    pub name: String,
    pub state: StageState,
    #[serde(flatten)]
    pub clusters: ClusterCounts,
    /// Updated, and available since. `available` counts earlier revisions too.
    pub done: u32,
    pub until: Option<DateTime<Utc>>,
}

pub fn of(placement: &Value, status: &PlacementStatus, targets: Option<&[Target]>) -> Vec<Stage> {
    let whole = status.clusters.filter(|_| status.stages.is_empty()).map(|clusters| {
        let state = if object::holds(placement, AVAILABLE) {
            StageState::Complete
        } else if object::holds(placement, STALLED) && status.rollback.is_none() {
            StageState::Failed
        } else if clusters.updated == 0 {
            StageState::Pending
        } else {
            StageState::RollingOut
        };
        StageStatus { name: ALL.into(), state, clusters, until: None }
    });
    let stage = |stage: &StageStatus| {
        let name = harmless(&stage.name);
        let done = match targets {
            Some(targets) => {
                let is_in_stage = |target: &&Target| whole.is_some() || target.stage.as_ref() == Some(&name);
                counted(stage.clusters, targets.iter().filter(|target| target.selected).filter(is_in_stage))
            }
            None => at_least(stage, status),
        };
        Stage { name, state: stage.state, clusters: stage.clusters, done, until: stage.until }
    };
    status.stages.iter().chain(&whole).map(stage).collect()
}

/// The clusters that the hub counts as updated, and whose Works name an earlier revision, had nothing to change.
fn counted<'a>(counts: ClusterCounts, targets: impl Iterator<Item = &'a Target>) -> u32 {
    let changed: Vec<_> = targets.filter(|target| target.has_wanted_revision).collect();
    let available = changed.iter().filter(|target| target.state == ClusterState::Available).count() as u32;
    let unaffected = counts.updated.saturating_sub(changed.len() as u32);
    (available + unaffected).min(counts.updated).min(counts.available)
}

/// What the counts alone prove.
fn at_least(StageStatus { state, clusters, .. }: &StageStatus, status: &PlacementStatus) -> u32 {
    let is_through = matches!(state, StageState::Soaking | StageState::Verifying | StageState::Complete);
    if is_through || status.history.first().is_some_and(|newest| newest.number == 1) {
        return clusters.updated.min(clusters.available);
    }
    clusters.available.saturating_sub(clusters.selected.saturating_sub(clusters.updated))
}

impl Stage {
    /// The clusters that are done, those that are only updated, and the rest. One cluster is enough to show a part.
    pub fn bar(&self, width: usize) -> [String; 3] {
        let updated = self.clusters.updated.min(self.clusters.selected);
        let done = self.done.min(updated);
        let counts = [done, updated - done, self.clusters.selected - updated].map(|count| count as usize);
        let total = self.clusters.selected as usize;
        if total == 0 {
            return [String::new(), String::new(), "░".repeat(width)];
        }
        let mut cells = counts.map(|count| (count * width / total).max(usize::from(count > 0)));
        let largest = (0..cells.len()).max_by_key(|&part| counts[part]).unwrap_or_default();
        cells[largest] = width.saturating_sub(cells.iter().sum::<usize>() - cells[largest]);
        ["█".repeat(cells[0]), "▒".repeat(cells[1]), "░".repeat(cells[2])]
    }
}
