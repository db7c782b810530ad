//! What tells the objects that a change created from all others, when that change is undone without the hub.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use pennant_manifest::Identity;
use serde_json::Value;

pub struct Undo {
    /// When the change began, by the clock of the member's API server.
    pub began: DateTime<Utc>,
    /// The objects from before it whose manifests are lost.
    pub unknown: BTreeSet<Identity>,
}

impl Undo {
    pub fn was_there_before(&self, identity: &Identity, object: &Value) -> bool {
        let created = object["metadata"]["creationTimestamp"].as_str().and_then(|time| time.parse().ok());
        self.unknown.contains(identity) || created.is_none_or(|created: DateTime<Utc>| created < self.began)
    }
}
