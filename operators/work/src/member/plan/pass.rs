//! The state of one pass over one Work.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::{DateTime, Utc};
use pennant_api::{
    Reason,
    work::{AppliedWorkSpec, AppliedWorkStatus, Policy},
};
use pennant_manifest::Identity;
use pennant_runtime::{Key, Outcome};

use super::memory::Memory;
use crate::member::model::{
    applied_work::AppliedWork,
    desired::DesiredObject,
    gates::{Farewell, Gates},
    inventory::Inventory,
    owners::Owner,
    work::Work,
    workload::Workload,
    writes::Notice,
};

/// One moment, on both clocks.
#[derive(Clone, Copy)]
pub struct Now {
    pub instant: Instant,
    pub utc: DateTime<Utc>,
}

/// The delay after so many failures in a row, up to a longest one. It is passed in, since its jitter is random.
pub type Backoff = fn(u32, Duration) -> Duration;

pub struct PassInput {
    pub work: Arc<Work>,
    /// The member's namespace on the hub.
    pub hub_namespace: Arc<str>,
    pub applied_work: Option<Arc<AppliedWork>>,
    pub memory: Memory,
    pub gates: Gates,
    pub now: Now,
    pub backoff: Backoff,
}

/// When the Work needs another pass, even if nothing changes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Requeue {
    pub at: Option<Instant>,
    pub with_backoff: bool,
}

pub struct Pass {
    pub(super) work: Arc<Work>,
    pub(super) now: Now,
    pub(super) backoff: Backoff,
    pub(super) hub_namespace: Arc<str>,
    /// The AppliedWork as it is stored.
    pub(super) applied_work: Option<Arc<AppliedWork>>,
    /// What it is to hold.
    pub(super) inventory: Inventory,
    /// The member has no trace of this Work.
    pub(super) is_new: bool,
    pub(super) gates: Arc<Gates>,
    /// The last wave that may go ahead: all before it are available. `None` if the Work has no waves.
    pub open_wave: Option<i32>,
    /// What has been decided for the releases in `gates.uninstalls`.
    pub farewells: Vec<(Key, Farewell)>,
    /// What their pods say of the workloads that the last pass found unavailable, by UID.
    pub pod_causes: HashMap<String, String>,
    /// Those that this pass finds so.
    pub unavailable: Vec<Workload>,
    /// For the caller to drain, each time that it has planned.
    pub notices: Vec<Notice>,
    pub requeue: Requeue,
    pub memory: Memory,
}

impl Pass {
    pub fn new(PassInput { work, hub_namespace, applied_work, memory, gates, now, backoff }: PassInput) -> Self {
        let lost = memory.applied_work.as_ref().filter(|lost| lost.status.work_uid.as_ref() == Some(&work.uid));
        let known = applied_work.as_ref().or(lost);
        let status = match known {
            Some(known) => known.status.clone(),
            None => AppliedWorkStatus { work_uid: Some(work.uid.clone()), ..AppliedWorkStatus::default() },
        };
        Self {
            is_new: known.is_none(),
            inventory: Inventory::new(status),
            gates: Arc::new(gates),
            open_wave: None,
            farewells: Vec::new(),
            pod_causes: HashMap::new(),
            unavailable: Vec::new(),
            notices: Vec::new(),
            requeue: Requeue::default(),
            work,
            now,
            backoff,
            hub_namespace,
            applied_work,
            memory,
        }
    }

    /// Whether any of these objects has yet to leave the inventory.
    pub fn has_to_remove_any(&self, objects: &HashSet<Identity>) -> bool {
        self.inventory.entries().any(|(identity, _)| objects.contains(identity) && self.work.wants(identity).is_none())
    }

    pub(super) fn policy(&self) -> &Policy {
        &self.work.spec.policy
    }

    /// The AppliedWork, as its objects name it.
    pub(super) fn owner(&self) -> Option<&Owner> {
        self.applied_work.as_ref().map(|stored| &stored.owner)
    }

    pub(super) fn applied_work_generation(&self) -> i64 {
        self.applied_work.as_ref().map_or(1, |stored| stored.generation)
    }

    pub(super) fn applied_work_spec(&self) -> AppliedWorkSpec {
        AppliedWorkSpec { work_name: self.work.name.clone(), work_namespace: self.hub_namespace.to_string() }
    }

    /// Why the manifest may not create or change its object yet. One that is in force waits for nothing.
    pub(super) fn wait_of(&self, desired: &DesiredObject) -> Option<Outcome> {
        let manifest = &desired.manifest;
        let awaits_wave = !manifest.precedes_waves && self.open_wave.is_some_and(|open| manifest.wave > open);
        let wait = match self.gates.waits.get(&desired.ordinal) {
            Some(cause) => Outcome::clone(cause),
            None if awaits_wave => Outcome::reconciling(Reason::AwaitingWave, ""),
            None => return None,
        };
        let is_in_force = self.inventory.get(&desired.identity).is_some_and(|entry| desired.is_applied_in(entry));
        if is_in_force { None } else { Some(wait) }
    }

    /// Of several times, the earliest counts.
    pub fn requeue_at(&mut self, time: Instant) {
        self.requeue.at = Some(self.requeue.at.map_or(time, |earlier| earlier.min(time)));
    }
}
