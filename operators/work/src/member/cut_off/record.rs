//! What the member keeps, across restarts, of the Works that have `undoIfCutOff`.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use pennant_api::{Duration, work::Policy};
use pennant_runtime::Digest;
use serde::{Deserialize, Serialize};

use crate::member::model::work::Work;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record {
    /// See [`group_of`].
    pub group: String,
    pub placement: Option<String>,
    pub hub_namespace: String,
    /// The UID of each Work that stays, by its name.
    pub works: BTreeMap<String, String>,
    pub policy: Policy,
    /// `undoIfCutOff`. Absent while there is no record on the member.
    pub limit: Option<Duration>,
    /// A digest of the content that was last tried.
    pub content: String,
    /// The values of `pennant.dev/retry` that it came with.
    pub retries: BTreeSet<String>,
    /// The manifests with which the hub was last reached.
    pub latest: Option<StoredSnapshot>,
    pub trial: Option<Trial>,
}

/// A change that may still turn out to cut the agent off.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Trial {
    pub before: StoredSnapshot,
    /// By the clock of the member's API server. Until a second write has it, it is the time of the first.
    pub began: Option<DateTime<Utc>>,
    /// When the first of the probes was sent that have failed in a row.
    pub unreached_since: Option<DateTime<Utc>>,
    /// The inventory with which the hub was reached, a while after the last write.
    pub reached: Option<Digest>,
    /// The one with which it was reached once the objects had rolled out, too.
    pub proven: Option<Digest>,
    pub is_undone: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredSnapshot {
    /// It names the Secrets.
    pub id: String,
    pub pieces: usize,
    /// A digest of which objects the Works had, and with which manifests.
    pub inventory: Digest,
}

/// A placement's Works are tried and undone together. Any other Work is a group by itself.
pub fn group_of(work: &Work) -> String {
    match &work.delivery.placement {
        Some(placement) => format!("placement {placement}"),
        None => format!("Work {}", work.name),
    }
}

impl Record {
    pub fn is_undone(&self) -> bool {
        self.trial.as_ref().is_some_and(|trial| trial.is_undone)
    }

    pub fn snapshots(&self) -> impl Iterator<Item = &StoredSnapshot> {
        self.latest.iter().chain(self.trial.as_ref().map(|trial| &trial.before))
    }

    /// Dates a trial that this write has begun.
    pub fn written_at(mut self, time: DateTime<Utc>) -> Self {
        if let Some(trial) = &mut self.trial {
            trial.began.get_or_insert(time);
        }
        self
    }
}
