//! Decides whether a rollout is over, and how it ended.

use pennant_api::{
    Reason,
    condition::{READY, STALLED},
    placement::{PlacementStatus, RETRY_ANNOTATION, ROLLBACK_ANNOTATION, RollbackRequest},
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
    /// Nothing is left to deliver, and clusters that were failing before still are. The hub never gives up on those.
    Unavailable,
}

/// Only conditions about the present spec count.
pub fn of(placement: &Value, status: &PlacementStatus) -> Option<Ending> {
    if is_rollback_requested(placement, status) || is_retry_requested(placement, status) {
        None
    } else if status.rollback.is_some() && object::holds(placement, AVAILABLE) {
        Some(Ending::RolledBack)
    } else if object::holds(placement, STALLED) {
        let is_rolling_back = object::readiness(placement).reason == Reason::RolledBack.as_str();
        (!is_rolling_back).then_some(Ending::Stalled)
    } else if object::readiness(placement).reason == Reason::Unavailable.as_str() {
        Some(Ending::Unavailable)
    } else {
        object::holds(placement, READY).then_some(Ending::Complete)
    }
}

/// An annotation makes no new generation, so a status that is older than a request looks current.
fn is_rollback_requested(placement: &Value, status: &PlacementStatus) -> bool {
    let request = placement["metadata"]["annotations"][ROLLBACK_ANNOTATION].as_str();
    let Some(Ok(RollbackRequest { from, to })) = request.map(str::parse) else { return false };
    let Some((newest, earlier)) = status.history.split_first() else { return false };
    newest.number == from
        && newest.ignored_rollback.as_deref() != request
        && earlier.iter().any(|entry| entry.number == to && entry.content.is_some())
        && status.rollback.as_ref().is_none_or(|rollback| rollback.to != to)
}

/// Another value than the rollback began with ends it.
fn is_retry_requested(placement: &Value, status: &PlacementStatus) -> bool {
    let retry = placement["metadata"]["annotations"][RETRY_ANNOTATION].as_str();
    retry.is_some() && status.rollback.as_ref().is_some_and(|rollback| rollback.retry.as_deref() != retry)
}
