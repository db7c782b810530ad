//! The pace of a placement's rollouts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::explicit;
use crate::{Amount, Duration, LabelSelector, schema::is_default};

/// How fast a change reaches the clusters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Rollout {
    /// How many clusters may have a change that has not yet proved available there: a count, or a percentage of the
    /// selected clusters, rounded down. At least one cluster always may.
    pub max_unavailable: Amount,
    /// How long a cluster must stay available before the next one takes its place.
    pub min_ready: Duration,
    /// How long the rollout may wait for unavailable clusters before it is Stalled.
    pub progress_deadline: Duration,
    /// Groups of clusters that get a change one after the other. A cluster is in the first stage that matches it, and
    /// those that none matches go last.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub stages: Vec<Stage>,
}

impl Default for Rollout {
    fn default() -> Self {
        Self {
            max_unavailable: Amount::Percent(25),
            min_ready: Duration::from_secs(0),
            progress_deadline: Duration::from_secs(600),
            stages: Vec::new(),
        }
    }
}

/// Clusters that get a change before those of later stages.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stage {
    /// The stage's name in messages.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// Which of the placement's clusters are in the stage.
    #[schemars(transform = explicit)]
    pub cluster_selector: LabelSelector,
    /// How long the next stage waits after this one is available.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub soak: Option<Duration>,
}

/// A placement to wait for, cluster by cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Dependency {
    /// The placement's name.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// Do not wait on clusters that it does not select, nor while it does not exist.
    #[serde(default, skip_serializing_if = "is_default")]
    pub optional: bool,
}
