//! Decides whether a rollout is over, and how it ended.

use pennant_api::{
    Reason,
    condition::{READY, STALLED},
    placement::{PlacementStatus, ROLLBACK_ANNOTATION, RollbackRequest},
    work::AVAILABLE,
};
use serde::Serialize;
use serde_json::Value;

use crate::status::object;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Ending {
    Complete,
    Stalled,
    RolledBack,
}

/// Only conditions about the present spec count.
pub fn of(placement: &Value, status: &PlacementStatus) -> Option<Ending> {
    if is_rollback_requested(placement, status) {
        None
    } else if status.rollback.is_some() && object::holds(placement, AVAILABLE) {
        Some(Ending::RolledBack)
    } else if object::holds(placement, STALLED) {
        let is_rolling_back = object::readiness(placement).reason == Reason::RolledBack.as_str();
        (!is_rolling_back).then_some(Ending::Stalled)
    } else {
        object::holds(placement, READY).then_some(Ending::Complete)
    }
}

/// An annotation makes no new generation, so a status that is older than a request looks current.
fn is_rollback_requested(placement: &Value, status: &PlacementStatus) -> bool {
    let request = placement["metadata"]["annotations"][ROLLBACK_ANNOTATION].as_str().map(str::parse);
    let Some(Ok(RollbackRequest { from, to })) = request else { return false };
    let Some((newest, earlier)) = status.history.split_first() else { return false };
    newest.number == from
        && earlier.iter().any(|entry| entry.number == to && entry.content.is_some())
        && status.rollback.as_ref().is_none_or(|rollback| rollback.to != to)
}
