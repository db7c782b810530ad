//! The gateway's API: its names, the levels of access to a member, and how a tunnel stands.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const GROUP: &str = "gateway.pennant.dev";
pub const VERSION: &str = "v1alpha1";
/// The gateway's ServiceAccount, Deployment, Service, Secret and Lease on the hub.
pub const NAME: &str = "pennant-gateway";
/// The ServiceAccount, in the agent's namespace, that enters pods.
pub const DEBUG_ACCOUNT: &str = "pennant-debug";
/// The annotation of a hub namespace that holds a label selector for the clusters in which its users may debug.
pub const DEBUG_CLUSTERS_ANNOTATION: &str = "pennant.dev/debug-clusters";

/// How much the gateway lets a user do on a member. Each level includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Level {
    #[default]
    None,
    Read,
    Debug,
}

impl Level {
    pub fn parse(word: &str) -> Option<Self> {
        [Self::None, Self::Read, Self::Debug].into_iter().find(|level| level.to_string() == word)
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// What an agent says about its part in the gateway.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct TunnelReport {
    /// The highest level that the member has the rights for.
    pub granted: Level,
    /// The level that the agent serves.
    pub level: Level,
    pub state: TunnelState,
}

impl TunnelReport {
    pub fn new(granted: Level, level: Level, state: TunnelState) -> Self {
        Self { granted, level, state }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TunnelState {
    #[default]
    Closed,
    Open,
    /// With why the last attempt to open one failed.
    Failed(String),
}
