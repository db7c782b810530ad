//! Which of a placement's losses wait for a person, and what the hub remembers in order to notice them.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::confirm::Confirm;

/// Which losses wait for a person to confirm them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ConfirmRemoval {
    /// Clusters that stop matching: Many, Always or Never. Many is more than half, and at least three, within ten
    /// minutes, or all of them after an edit of clusterSelector.
    pub clusters: Confirm,
    /// Objects that leave the content: Many, Always or Never. Many is more than half of what resourceSelectors and
    /// manifestsFrom give, and at least three, within ten minutes, or all that an edited selector had found.
    pub objects: Confirm,
}

/// What resourceSelectors and manifestsFrom gave for the present revision.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourcesRecord {
    /// The objects, by where they came from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<SourceGroup>,
    /// How many objects there were before each loss in the ten minutes up to the last one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recent: Vec<RecentTotal>,
    /// When the present hold on a loss of objects began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_since: Option<DateTime<Utc>>,
}

/// The objects of one file, or those that one selector found in one namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SourceGroup {
    /// The entry of the spec: selector- or files-, and a hash of it.
    pub entry: String,
    /// The file's key, or the namespace. Absent if there would be more than 500 groups.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub within: String,
    /// How many objects there are.
    pub count: u32,
    /// Eight digits of a hash of each object's kind, namespace and name. Absent above 8,000 objects in all.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub objects: String,
}

/// How many objects there were before a loss.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RecentTotal {
    /// How many there were.
    pub objects: u32,
    /// When the loss was passed on.
    pub time: DateTime<Utc>,
}
