//! Gathers what `deletion` decides about a pass's unselected clusters.

use std::ops::ControlFlow;

use chrono::{DateTime, Utc};

use super::{
    deletion::{Decision, DependentsHold, Wait},
    maintenance::Deferral,
    targets::Targets,
    task::{Action, Task},
};
use crate::{clock::Millis, pacing::BATCH, placement::Placement};

#[derive(Default)]
pub struct Removals {
    pub deletions: Vec<Task>,
    pub handovers: Vec<Handover>,
    pub kept_for_dependents: Vec<KeptForDependents>,
    pub deferred: Vec<Deferral>,
    /// When the grace period of a deleted placement ends, if it is still running.
    pub grace_ends: Option<Millis>,
    /// When the first hand-over to a placement that is at fault ends by itself.
    pub doubt_ends: Option<Millis>,
    /// A deleted placement leaves its Works as they are.
    releases: bool,
}

/// A cluster whose Works wait for the placements that depend on this one to leave it.
pub struct KeptForDependents {
    pub cluster: String,
    pub hold: DependentsHold,
}

/// A cluster whose Works wait for another placement.
pub struct Handover {
    pub cluster: String,
    pub successor: String,
    /// That placement is at fault, and only may want the objects.
    pub is_doubtful: bool,
}

impl Handover {
    /// What the user can do about it.
    pub fn advice(&self) -> &'static str {
        if !self.is_doubtful {
            return "";
        }
        "; it has a fault or a selector that finds nothing, or a chart that is not rendered there yet, and may be \
         meant for these objects. Mend or delete it, or within ten minutes they are released"
    }
}

impl Removals {
    /// Breaks when there is no use in deciding about more clusters in this pass.
    pub fn add(&mut self, cluster: &str, unwanted_since: DateTime<Utc>, decision: Decision) -> ControlFlow<()> {
        match decision {
            Decision::Delete(_) if self.deletions.len() == BATCH => return ControlFlow::Break(()),
            Decision::Delete(policy) => {
                self.deletions
                    .push(Task { cluster: cluster.into(), action: Action::Delete { policy, unwanted_since } });
            }
            Decision::Release => {
                self.releases = true;
                return ControlFlow::Break(());
            }
            Decision::Wait(Wait::Handover { successor, until }) => {
                self.doubt_ends = self.doubt_ends.into_iter().chain(until).min();
                self.handovers.push(Handover {
                    cluster: cluster.into(),
                    successor: successor.to_string(),
                    is_doubtful: until.is_some(),
                });
            }
            Decision::Wait(Wait::Dependents(hold)) => {
                self.kept_for_dependents.push(KeptForDependents { cluster: cluster.into(), hold });
            }
            Decision::Wait(Wait::Deferred(deferral)) => self.deferred.push(deferral),
            Decision::Wait(Wait::GracePeriod { ends }) => self.grace_ends = Some(ends),
            Decision::Wait(_) => {}
        }
        ControlFlow::Continue(())
    }

    /// Whether the placement is deleted, and has nothing left to wait for.
    pub fn finishes_placement(&self, placement: &Placement, targets: &Targets) -> bool {
        if !placement.is_deleted() {
            return false;
        }
        self.releases || (self.grace_ends.is_none() && targets.not_cleaned_up().is_empty())
    }
}
