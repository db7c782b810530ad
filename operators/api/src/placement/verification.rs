//! What the hub remembers of the stages' `verify`, so that a restart loses none of it.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A stage whose verify has passed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct VerifiedStage {
    /// The stage's name.
    pub stage: String,
    /// The last delivery to it that this covers.
    pub through: DateTime<Utc>,
}

/// The verification of one stage, which is running or has failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verification {
    /// The stage's name.
    pub stage: String,
    /// The last delivery to it that this covers.
    pub through: DateTime<Utc>,
    /// A hash of the digest, the query and the last retry. It begins again when any of those changes.
    pub attempt: String,
    /// When the stage was first available.
    pub started_at: DateTime<Utc>,
    /// Since when the query has been satisfied without a break.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub satisfied_since: Option<DateTime<Utc>>,
    /// The expectations and the rows that failed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}
