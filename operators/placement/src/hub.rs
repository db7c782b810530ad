//! The placement operator: wires the caches, the queue and the API server to `reconcile`.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::Utc;
use pennant_api::names::member_namespace;
use pennant_runtime::{
    Cache, Cluster, Controller, Item, Key, Next, Queue, Result, Watch,
    claims::{Claimant, Claims, ClaimsLink, Inquiry},
    fleet, kinds,
};

use crate::{
    archives::{Archives, Revisions},
    clock::Now,
    diff::{DIFFS, Diffs},
    gate_objects::{GateObjects, LiveGateObjects},
    member::Member,
    pending_changes::PendingChanges,
    placement::Placement,
    reconcile::{self, Environment, Memory},
    source::{self, LiveReader, Reader},
    status::{LivePublisher, Publisher},
    work::WorkSummary,
    write::{LiveWriter, Writer},
};

const PLACEMENTS: Controller = Controller { name: "placement", kind: &kinds::PLACEMENT, concurrency: 8 };
/// A page is in memory whole, and a placement may weigh a megabyte.
const PAGE_SIZE: u32 = 25;

pub async fn run(cluster: Cluster) {
    run_with_claims(cluster, ClaimsLink::default()).await;
}

/// Also answers, through `claims`, what the placements want on each member.
pub async fn run_with_claims(cluster: Cluster, claims: ClaimsLink) {
    let id = source::hub_id(&cluster).await;
    let queue = Queue::default();
    let hub = Arc::new(Hub::start(&cluster, id, queue.clone(), claims.clone()));
    claims.serve(&(hub.clone() as Arc<dyn Claimant>));
    tokio::join!(
        queue.reconcile(PLACEMENTS, |key| hub.clone().reconcile(key)),
        hub.diffs.queue.reconcile(DIFFS, |key| hub.clone().answer_diff(key)),
    );
}

struct Hub {
    id: String,
    placements: Cache<Placement>,
    works: Cache<WorkSummary>,
    members: Cache<Member>,
    memory: Arc<Memory>,
    reader: LiveReader,
    writer: LiveWriter,
    publisher: LivePublisher,
    diffs: Diffs,
    gate_objects: LiveGateObjects,
    archives: Archives,
}

impl Hub {
    fn start(cluster: &Cluster, id: String, queue: Queue<Key>, claims: ClaimsLink) -> Self {
        let gate_objects = LiveGateObjects::start(cluster, {
            let queue = queue.clone();
            move |placement| queue.add(placement)
        });
        let enqueue = move |key: &Key, delay: Duration| {
            if delay.is_zero() { queue.add(key.clone()) } else { queue.add_after(key.clone(), delay) }
        };
        let memory = Arc::new(Memory::new(PendingChanges::new(enqueue, claims)));
        let placements = watch_placements(cluster, memory.clone());
        let works = watch_works(cluster, memory.clone());
        let members = watch_members(cluster, memory.clone());

        let pending_changes = memory.pending_changes.clone();
        let archives = Archives::start(cluster, placements.clone());
        let reader = LiveReader::new(cluster, archives.store.clone(), move |placement, query| {
            pending_changes.source_changed(placement, query)
        });
        let writer = LiveWriter { cluster: cluster.clone(), placements: placements.clone(), works: works.clone() };
        let publisher = LivePublisher { cluster: cluster.clone(), placements: placements.clone() };
        let diffs = Diffs::start(cluster, archives.store.clone());
        Self { id, placements, works, members, memory, reader, writer, publisher, diffs, gate_objects, archives }
    }

    async fn reconcile(self: Arc<Self>, key: Key) -> Result<Next> {
        self.gate_objects.listed().await;
        self.current().await;
        reconcile::run(&*self, &key).await
    }

    async fn answer_diff(self: Arc<Self>, key: Key) -> Result<Next> {
        self.current().await;
        self.diffs.reconcile(&*self, &key).await
    }

    /// Nothing is decided on a partial or broken view of the hub.
    async fn current(&self) {
        while !self.is_current() {
            tokio::join!(self.placements.current(), self.works.current(), self.members.current());
        }
    }

    fn is_current(&self) -> bool {
        self.placements.is_current() && self.works.is_current() && self.members.is_current()
    }
}

impl Claimant for Hub {
    fn claims(&self, inquiry: &Inquiry) -> Option<Claims> {
        if self.is_current() { Some(reconcile::claims(self, inquiry)) } else { None }
    }
}

fn watch_placements(cluster: &Cluster, memory: Arc<Memory>) -> Cache<Placement> {
    let watch = Watch::new(cluster, kinds::PLACEMENT.all()).page_size(PAGE_SIZE);
    let reduce = |item: &Item| Placement::of(&kinds::PLACEMENT, item);
    Cache::start(watch, reduce, move |key, _, new| memory.placement_changed(key, new))
}

fn watch_works(cluster: &Cluster, memory: Arc<Memory>) -> Cache<WorkSummary> {
    let reduce = |item: &Item| WorkSummary::of(item, Utc::now().timestamp_millis());
    Cache::start(fleet::works(cluster), reduce, move |key, old, new| memory.work_changed(key, old, new))
}

fn watch_members(cluster: &Cluster, memory: Arc<Memory>) -> Cache<Member> {
    Cache::start(fleet::registrations(cluster), Member::of, move |key, old, new| {
        if old != new {
            memory.pending_changes.member_changed(&key.name);
        }
    })
}

impl Environment for Hub {
    fn reader(&self) -> &impl Reader {
        &self.reader
    }

    fn writer(&self) -> &impl Writer {
        &self.writer
    }

    fn publisher(&self) -> &impl Publisher {
        &self.publisher
    }

    fn revisions(&self) -> &impl Revisions {
        &*self.archives.store
    }

    fn gate_objects(&self) -> &impl GateObjects {
        &self.gate_objects
    }

    fn memory(&self) -> &Memory {
        &self.memory
    }

    fn now(&self) -> Now {
        Now { utc: Utc::now(), instant: Instant::now() }
    }

    fn hub_id(&self) -> &str {
        &self.id
    }

    fn placement(&self, key: &Key) -> Option<Arc<Placement>> {
        self.placements.get(key)
    }

    fn placements(&self) -> Vec<Arc<Placement>> {
        self.placements.values()
    }

    fn member(&self, name: &str) -> Option<Arc<Member>> {
        self.members.get(&Key::new("", name))
    }

    fn members(&self) -> Vec<Arc<Member>> {
        self.members.values()
    }

    fn works_for(&self, cluster: &str) -> Vec<Arc<WorkSummary>> {
        self.works.within(&member_namespace(cluster)).into_iter().map(|(_, work)| work).collect()
    }
}
