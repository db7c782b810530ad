//! The hub's answer to an agent that asks before it deletes objects.
//!
//! An agent sees only its own Works. The hub also knows the placements that are still on their way to the member.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

/// On a Work, a [`Clearance`] as JSON.
pub const CLEARANCE_ANNOTATION: &str = "pennant.dev/clearance";
/// The most objects in one request.
pub const MAX_REQUESTED: usize = 250;

/// The answer to a [`DeletionRequest`](super::DeletionRequest). The hub keeps it up to date for as long as the request stands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Clearance {
    pub asked_at: DateTime<Utc>,
    /// The placement that wants an object, by the object's position in the request.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub wanted: BTreeMap<usize, String>,
    /// Nothing may go until it is known what this placement wants.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<String>,
    /// The value of `pennant.dev/confirm-removal` on the Work's placement.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub confirmation: Option<String>,
}
