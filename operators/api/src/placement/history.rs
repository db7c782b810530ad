//! A placement's past revisions, and the rollback to one of them.

use std::{fmt, str::FromStr};

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// On a placement, a [`RollbackRequest`].
pub const ROLLBACK_ANNOTATION: &str = "pennant.dev/rollback";

/// One revision that the placement has had.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HistoryEntry {
    /// Counts up from 1, with each new content and each retry after a rollback.
    pub number: u32,
    /// What status.revision was.
    pub revision: String,
    /// A hash of the content without the Secrets that come from the hub. A change to those alone does not end a rollback.
    #[serde(default)]
    pub fingerprint: String,
    /// When the hub took it up.
    pub started_at: DateTime<Utc>,
    /// RollingOut, Complete, Failed, or Superseded if a newer one came before it was complete.
    pub outcome: RevisionOutcome,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// A pennant.dev/rollback that named this number before it was given out, and so does not count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ignored_rollback: Option<String>,
    /// The SHA-256 under which its content is kept in the namespace pennant-content. Absent if it could not be stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    /// The SHA-256 of each of its charts' archives, which are kept with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub archives: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RevisionOutcome {
    RollingOut,
    Complete,
    Failed,
    Superseded,
}

/// A return to an earlier revision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rollback {
    /// The history number of the revision that is undone.
    pub from: u32,
    /// The history number of the revision that the clusters return to.
    pub to: u32,
    /// Why.
    pub cause: String,
    /// When it began.
    pub started_at: DateTime<Utc>,
    /// What pennant.dev/retry was then. Another value ends the rollback.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry: Option<String>,
}

/// A rollback by hand, written `FROM:TO` in history numbers. It counts only while `from` is the newest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RollbackRequest {
    pub from: u32,
    pub to: u32,
}

impl FromStr for RollbackRequest {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = || {
            let (from, to) = text.split_once(':')?;
            Some(Self { from: from.trim().parse().ok()?, to: to.trim().parse().ok()? })
        };
        numbers().ok_or_else(|| "write FROM:TO in the numbers of pennant history, such as 5:4".into())
    }
}

impl fmt::Display for RollbackRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.from, self.to)
    }
}
