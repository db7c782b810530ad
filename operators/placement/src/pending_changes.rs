//! What has changed for each placement since its last pass, and how soon that brings it back.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use pennant_runtime::{Key, Pacer, claims::ClaimsLink};

use crate::source::Query;

/// One `kubectl apply` of many objects should make few revisions.
const SOURCES_GATHER: Duration = Duration::from_millis(300);
const HANDOVERS_GATHER: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Changes {
    /// The clusters whose registration or Works have changed.
    pub clusters: BTreeSet<String>,
    pub sources: HashSet<Query>,
}

/// Puts a placement on the queue after a delay, which may be zero.
type Enqueue = Box<dyn Fn(&Key, Duration) + Send + Sync>;

pub struct PendingChanges {
    enqueue: Enqueue,
    claims: ClaimsLink,
    placements: Mutex<HashMap<Key, Pending>>,
    /// The placements that wait for another one to reach a cluster.
    handing_over: Mutex<HashSet<Key>>,
}

#[derive(Default)]
struct Pending {
    changes: Changes,
    /// Spaces the passes that changes to clusters cause.
    pacer: Pacer,
}

impl PendingChanges {
    pub fn new(enqueue: impl Fn(&Key, Duration) + Send + Sync + 'static, claims: ClaimsLink) -> Self {
        Self { enqueue: Box::new(enqueue), claims, placements: Mutex::default(), handing_over: Mutex::default() }
    }

    /// Takes a placement's changes, and collects them from now on. Those of clusters wake it no sooner than `rest`.
    pub fn take(&self, placement: &Key, rest: Duration) -> Changes {
        let mut placements = self.placements.lock();
        let pending = placements.entry(placement.clone()).or_default();
        pending.pacer.record(Instant::now(), rest);
        std::mem::take(&mut pending.changes)
    }

    pub fn forget(&self, placement: &Key) {
        self.placements.lock().remove(placement);
        self.handing_over.lock().remove(placement);
    }

    pub fn placement_changed(&self, placement: &Key) {
        (self.enqueue)(placement, Duration::ZERO);
        self.wake_handovers();
    }

    pub fn member_changed(&self, cluster: &str) {
        self.claims.outdate();
        for (placement, pending) in self.placements.lock().iter_mut() {
            self.cluster_changed(placement, pending, cluster);
        }
    }

    pub fn work_changed(&self, placement: &Key, cluster: &str) {
        if let Some(pending) = self.placements.lock().get_mut(placement) {
            self.cluster_changed(placement, pending, cluster);
        }
        self.wake_handovers();
    }

    pub fn source_changed(&self, placement: &Key, query: &Query) {
        if let Some(pending) = self.placements.lock().get_mut(placement) {
            pending.changes.sources.insert(query.clone());
            (self.enqueue)(placement, SOURCES_GATHER);
        }
    }

    /// While it is handing over, a placement is woken by every change to any other placement or its Works.
    pub fn set_handing_over(&self, placement: &Key, is_handing_over: bool) {
        let mut handing_over = self.handing_over.lock();
        if is_handing_over {
            handing_over.insert(placement.clone());
        } else {
            handing_over.remove(placement);
        }
    }

    /// Also has the members' requests to delete looked at again.
    pub fn wake_handovers(&self) {
        self.claims.outdate();
        for placement in self.handing_over.lock().iter() {
            (self.enqueue)(placement, HANDOVERS_GATHER);
        }
    }

    fn cluster_changed(&self, placement: &Key, pending: &mut Pending, cluster: &str) {
        pending.changes.clusters.insert(cluster.into());
        (self.enqueue)(placement, pending.pacer.wait(Instant::now()));
    }
}
