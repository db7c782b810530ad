//! Stores a status that has changed: a new state at once, and mere progress at a pace.

use std::time::Duration;

use pennant_api::{Condition, placement::PlacementStatus};
use pennant_runtime::{Cluster, Next, Pacer, Result, StatusWriter, Subject, placements, status::Transition};

use super::{
    notices::{self, Notice},
    report::Report,
};
use crate::{
    clock::{Now, millis},
    pacing,
    placement::Placement,
    placement_caches::PlacementCaches,
};

pub trait Publisher: Sync {
    /// The cache shows the status as soon as this returns.
    fn write_status(&self, placement: &Placement, status: &PlacementStatus) -> impl Future<Output = Result<()>> + Send;
}

pub struct LivePublisher {
    pub cluster: Cluster,
    pub placements: PlacementCaches,
}

impl Publisher for LivePublisher {
    async fn write_status(&self, placement: &Placement, status: &PlacementStatus) -> Result<()> {
        let subject = Subject { kind: placement.kind, key: &placement.key, uid: &placement.metadata.uid };
        let writer = StatusWriter { cluster: &self.cluster, cache: self.placements.of(&placement.key), subject };
        writer.write(status, Transition { before: &placement.status.conditions, after: &status.conditions }).await?;
        let is_teams = placements::team(&placement.key).is_some();
        for Notice { is_warning, reason, message } in notices::between(&placement.status, status, is_teams) {
            if is_warning {
                subject.warning(&self.cluster, reason, &message)
            } else {
                subject.normal(&self.cluster, reason, &message)
            }
        }
        Ok(())
    }
}

/// Returns when the next pass is due. The pace depends on how many `targets` the placement has.
pub async fn publish(
    publisher: &impl Publisher,
    placement: &Placement,
    mut report: Report,
    pacer: &mut Pacer,
    targets: usize,
    now: Now,
) -> Result<Next> {
    if report.status != placement.status {
        let wait = pacer.wait(now.instant);
        if !wait.is_zero() && is_mere_progress(&placement.status, &report.status) {
            report.wake_by(Some(now.millis() + millis(wait)));
        } else {
            publisher.write_status(placement, &report.status).await?;
            pacer.record(now.instant, pacing::between_reports(targets, placement.spec.get().len()));
        }
    }
    let Some(wake) = report.wake else { return Ok(Next::AwaitChange) };
    // One more, since the clock was rounded down.
    let delay = wake.saturating_sub(now.millis()).max(0).unsigned_abs() + 1;
    Ok(Next::After(Duration::from_millis(delay)))
}

/// Whether only counts, problems and wording differ.
pub fn is_mere_progress(before: &PlacementStatus, after: &PlacementStatus) -> bool {
    let has_same_state =
        |(before, after): (&Condition, &Condition)| before.status == after.status && before.reason == after.reason;
    before.observed_generation == after.observed_generation
        && before.revision == after.revision
        && before.history == after.history
        && before.rollback == after.rollback
        && before.digest == after.digest
        && before.charts == after.charts
        && before.picked == after.picked
        && before.rollout == after.rollout
        && before.removal == after.removal
        && before.sources == after.sources
        && before.conditions.len() == after.conditions.len()
        && before.conditions.iter().zip(&after.conditions).all(has_same_state)
}
