//! The placement operator: wires the caches, the queue and the API server to `reconcile`.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::Utc;
use pennant_api::names::member_namespace;
use pennant_chart::fetch::Prefixes;
use pennant_runtime::{
    Cache, Cluster, Controller, Item, Key, Next, Queue, Result,
    claims::{Claimant, Claims, ClaimsLink, Inquiry},
    fleet, kinds, placements,
};

use crate::{
    archives::{Archives, Revisions},
    clock::Now,
    diff::{DIFFS, Diffs},
    gate_objects::{GateObjects, LiveGateObjects},
    member::Member,
    pending_changes::PendingChanges,
    placement::Placement,
    placement_caches::PlacementCaches,
    reconcile::{self, Environment, Memory},
    source::{self, LiveReader, Reader},
    status::{LivePublisher, Publisher},
    team::Grant,
    work::WorkSummary,
    write::{LiveWriter, Writer},
};

const PLACEMENTS: Controller = Controller { name: "placement", kind: &kinds::PLACEMENT, concurrency: 8 };
pub async fn run(cluster: Cluster) {
    run_with_claims(cluster, ClaimsLink::default(), Prefixes::default()).await;
}

/// Also answers, through `claims`, what the placements want on each member. Teams' charts may come from
/// `tenant_sources`.
pub async fn run_with_claims(cluster: Cluster, claims: ClaimsLink, tenant_sources: Prefixes) {
    let queue = Queue::default();
    let hub = Arc::new(Hub::start(&cluster, queue.clone(), claims.clone(), tenant_sources).await);
    claims.serve(&(hub.clone() as Arc<dyn Claimant>));
    tokio::join!(
        queue.reconcile(PLACEMENTS, |key| hub.clone().reconcile(key)),
        hub.diffs.queue.reconcile(DIFFS, |key| hub.clone().answer_diff(key)),
    );
}

struct Hub {
    id: String,
    placements: PlacementCaches,
    grants: Cache<Grant>,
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
    async fn start(cluster: &Cluster, queue: Queue<Key>, claims: ClaimsLink, tenant_sources: Prefixes) -> Self {
        let gate_objects = LiveGateObjects::start(cluster, {
            let queue = queue.clone();
            move |placement| queue.add(placement)
        });
        let enqueue = move |key: &Key, delay: Duration| {
            if delay.is_zero() { queue.add(key.clone()) } else { queue.add_after(key.clone(), delay) }
        };
        let memory = Arc::new(Memory::new(PendingChanges::new(enqueue, claims)));
        let placements = PlacementCaches::start(cluster, {
            let memory = memory.clone();
            move |key, placement| memory.placement_changed(key, placement)
        });
        let works = watch_works(cluster, memory.clone());
        let members = watch_members(cluster, memory.clone());
        let grants = watch_grants(cluster, memory.clone());

        let pending_changes = memory.pending_changes.clone();
        let archives = Archives::start(cluster, placements.clone());
        let reader =
            LiveReader::new(cluster, archives.store.clone(), tenant_sources.clone(), move |placement, change| {
                pending_changes.source_changed(placement, change)
            });
        let writer = LiveWriter {
            cluster: cluster.clone(),
            placements: placements.clone(),
            works: works.clone(),
            store: archives.store.clone(),
        };
        let publisher = LivePublisher { cluster: cluster.clone(), placements: placements.clone() };
        let diffs = Diffs::start(cluster, archives.store.clone(), tenant_sources);
        // Only now, since a cache that comes late to a shared watch lists all Works again.
        let id = source::hub_id(cluster).await;
        Self {
            id,
            placements,
            grants,
            works,
            members,
            memory,
            reader,
            writer,
            publisher,
            diffs,
            gate_objects,
            archives,
        }
    }

    async fn reconcile(self: Arc<Self>, key: Key) -> Result<Next> {
        self.gate_objects.listed().await;
        self.archives.store.listed().await;
        self.current().await;
        if !self.knows_team_of(&key) {
            return Ok(Next::Retry);
        }
        reconcile::run(&*self, &key).await
    }

    async fn answer_diff(self: Arc<Self>, key: Key) -> Result<Next> {
        self.current().await;
        if !self.knows_team_of(&placements::from_home(&key.namespace, "")) {
            return Ok(Next::Retry);
        }
        self.diffs.reconcile(&*self, &key).await
    }

    /// Nothing is decided on a partial or broken view of the hub.
    async fn current(&self) {
        while !self.is_current() {
            tokio::join!(self.placements.of_fleet.current(), self.works.current(), self.members.current());
        }
    }

    fn is_current(&self) -> bool {
        self.placements.of_fleet.is_current() && self.works.is_current() && self.members.is_current()
    }

    /// A team's placement does not wait in its slot, which the administrator's may need.
    fn knows_team_of(&self, placement: &Key) -> bool {
        placements::team(placement).is_none() || (self.placements.are_complete() && self.grants.is_current())
    }
}

impl Claimant for Hub {
    fn claims(&self, inquiry: &Inquiry) -> Option<Claims> {
        let is_known = self.is_current() && inquiry.placement.iter().all(|key| self.knows_team_of(key));
        if is_known { Some(reconcile::claims(self, inquiry)) } else { None }
    }
}

fn watch_grants(cluster: &Cluster, memory: Arc<Memory>) -> Cache<Grant> {
    Cache::start(fleet::namespaces(cluster), Grant::of, move |key, old, new| {
        if old != new {
            memory.pending_changes.grant_changed(&key.name);
        }
    })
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
        self.placements.of(key).get(key)
    }

    fn placements(&self) -> Vec<Arc<Placement>> {
        self.placements.values()
    }

    fn grant(&self, placement: &Key) -> Grant {
        let Some(namespace) = placements::team(placement) else { return Grant::default() };
        self.grants.get(&Key::new("", namespace)).map_or_else(Grant::nothing, Arc::unwrap_or_clone)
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
