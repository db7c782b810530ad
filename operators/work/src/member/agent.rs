//! The agent's connections and caches, and the changes that put a Work on its queue.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use pennant_runtime::{
    Cache, Cluster, Discovery, Key, KeyedState, Link, Queue, SharedByKey, Watch, WorkLink,
    kinds::{APPLIED_WORK, WORK},
};

use super::{
    account::Account,
    model::{applied_work::AppliedWork, desired::DesiredObject, observed::Peer, spec::Spec, work::Work},
    requests::Requests,
    state_secrets::StateSecrets,
    watches::{KindWatch, WatchKey},
};

/// A Work or an AppliedWork can be over a megabyte.
const PAGE_SIZE: u32 = 20;
const DISCOVERY_DEADLINE: Duration = Duration::from_secs(10);

/// The Works that want an object which another Work holds, and so care about every other Work's spec.
type InConflict = Arc<Mutex<HashSet<String>>>;

pub struct Agent {
    pub hub: Cluster,
    /// The member's namespace on the hub.
    pub hub_namespace: Arc<str>,
    /// The member as the agent itself, for AppliedWorks.
    pub member: Cluster,
    /// The member as `pennant-work`, for everything that Works list.
    pub as_work: Cluster,
    pub link: WorkLink,
    pub discovery: Discovery,
    pub requests: Requests,
    pub works: Cache<Work>,
    pub applied_works: Cache<AppliedWork>,
    /// The names of the Works that are due for a pass.
    pub queue: Queue<String>,
    kind_watches: SharedByKey<WatchKey, KindWatch>,
    in_conflict: InConflict,
    expansions: KeyedState<String, Expansion>,
    /// What each Work whose change is undone asks for instead.
    pub stand_ins: KeyedState<String, Arc<Work>>,
    /// It has no hub, and no Works but the stand-ins and those that it has kept.
    pub is_alone: bool,
}

/// A Work's spec with its charts' objects.
#[derive(Clone)]
struct Expansion {
    listed: Arc<Spec>,
    spec: Arc<Spec>,
    awaits_render: bool,
}

impl Agent {
    /// Returns once the caches are filled, since one Work's fate depends on what all the others list and own.
    pub async fn start(hub: Cluster, hub_namespace: &str, member: Cluster, as_work: Cluster, link: WorkLink) -> Self {
        let agent = Self { link, ..Self::new(hub, hub_namespace, member, as_work) };
        tokio::join!(agent.works.current(), agent.applied_works.current());
        let names = agent.applied_works.all().into_iter().map(|(key, _)| key.name);
        agent.link.set_strays(Some(names.filter(|name| agent.is_stray(name)).collect()));
        agent
    }

    /// For undoing a change, or repairing drift, while the hub's Works are unknown.
    pub async fn alone(hub_namespace: &str, member: Cluster, as_work: Cluster) -> Self {
        let agent = Self { is_alone: true, ..Self::new(Link::default().hub(), hub_namespace, member, as_work) };
        agent.applied_works.current().await;
        agent
    }

    fn new(hub: Cluster, hub_namespace: &str, member: Cluster, as_work: Cluster) -> Self {
        let queue = Queue::default();
        let in_conflict = InConflict::default();
        let works = watch_works(&hub, hub_namespace, queue.clone(), in_conflict.clone());
        let applied_works = watch_applied_works(&member, queue.clone());
        Self {
            discovery: Discovery::new(&member.with_deadline(DISCOVERY_DEADLINE)),
            hub_namespace: hub_namespace.into(),
            requests: Requests::default(),
            kind_watches: SharedByKey::default(),
            hub,
            member,
            as_work,
            link: WorkLink::default(),
            works,
            applied_works,
            queue,
            in_conflict,
            expansions: KeyedState::default(),
            stand_ins: KeyedState::default(),
            is_alone: false,
        }
    }

    pub fn state_secrets(&self) -> StateSecrets {
        StateSecrets { member: self.member.clone(), as_work: self.as_work.clone() }
    }

    pub fn work_key(&self, name: &str) -> Key {
        Key::new(&*self.hub_namespace, name)
    }

    /// As the hub has it, without its charts' objects.
    pub fn listed_work(&self, name: &str) -> Option<Arc<Work>> {
        self.stand_ins.get(name).filter(|_| self.is_alone).or_else(|| self.works.get(&self.work_key(name)))
    }

    /// Whether the Work is a copy from before the agent's restart, by which drift is repaired and nothing else is done.
    pub fn is_kept(&self, work: &Work) -> bool {
        self.is_alone && work.spec.undo.is_none()
    }

    /// Whether the member holds a Work of this name that the hub does not have.
    pub fn is_stray(&self, name: &str) -> bool {
        self.listed_work(name).is_none() && self.applied_work(name).is_some_and(|stored| !stored.terminating)
    }

    pub fn work(&self, name: &str) -> Option<Arc<Work>> {
        self.listed_work(name).map(|work| self.expanded(work))
    }

    pub fn all_works(&self) -> Vec<Arc<Work>> {
        let mut works: Vec<_> = self.works.values().into_iter().map(|work| self.expanded(work)).collect();
        if self.is_alone {
            self.stand_ins.with(|stand_ins| {
                works.retain(|work| !stand_ins.contains_key(&work.name));
                works.extend(stand_ins.values().cloned());
            });
        }
        works
    }

    /// The Work with the manifests from before its change, if that is undone.
    pub fn undone(&self, work: &Work) -> Option<Arc<Work>> {
        let spec = self.stand_ins.get(&work.name).filter(|_| work.stays())?.spec.clone();
        Some(Arc::new(Work { spec, deletion: None, awaits_render: false, ..work.clone() }))
    }

    fn expanded(&self, work: Arc<Work>) -> Arc<Work> {
        if let Some(undone) = self.undone(&work) {
            return undone;
        }
        match self.expansions.get(&work.name).filter(|expansion| Arc::ptr_eq(&expansion.listed, &work.spec)) {
            Some(Expansion { spec, awaits_render, .. }) => Arc::new(Work { spec, awaits_render, ..Work::clone(&work) }),
            None => work,
        }
    }

    /// Lets the other Works see what this one's charts want.
    pub fn expand(&self, listed: &Work, spec: Arc<Spec>, awaits_render: bool) {
        self.expansions.insert(listed.name.clone(), Expansion { listed: listed.spec.clone(), spec, awaits_render });
    }

    pub fn forget_expansion(&self, name: &str) {
        self.expansions.remove(name);
    }

    pub fn applied_work(&self, name: &str) -> Option<Arc<AppliedWork>> {
        self.applied_works.get(&Key::new("", name))
    }

    /// All Works but the one of this `name`.
    pub fn other_works(&self, name: &str) -> Vec<Peer> {
        let others = self.all_works().into_iter().filter(|work| work.name != name);
        others.map(|work| Peer { applied_work: self.applied_work(&work.name), work }).collect()
    }

    /// The watch ends with the last Work that holds it.
    pub fn watch_kind(&self, account: &Account, desired: &DesiredObject) -> Arc<KindWatch> {
        self.kind_watches
            .get_or_start(&WatchKey::of(desired), || KindWatch::start(&account.member, desired, self.queue.clone()))
    }

    pub fn set_in_conflict(&self, name: &str, is_in_conflict: bool) {
        if is_in_conflict {
            self.in_conflict.lock().insert(name.into());
        } else {
            self.in_conflict.lock().remove(name);
        }
    }
}

fn watch_works(hub: &Cluster, namespace: &str, queue: Queue<String>, in_conflict: InConflict) -> Cache<Work> {
    let specs = Arc::new(KeyedState::<String, Arc<Spec>>::default());
    let earlier_specs = specs.clone();
    Cache::start(
        Watch::new(hub, WORK.within(namespace)).page_size(PAGE_SIZE),
        move |item| Work::read(item, earlier_specs.get(&item.key.name), Instant::now()),
        move |key, old, new| {
            let version = |work: &Work| (work.generation, work.deletion, work.spec.is_whole());
            if old.map(version) != new.map(version) {
                let mut in_conflict = in_conflict.lock();
                if new.is_none() {
                    in_conflict.remove(&key.name);
                }
                for name in in_conflict.iter() {
                    queue.add(name.clone());
                }
            }
            match new {
                Some(work) => specs.insert(key.name.clone(), work.spec.clone()),
                None => specs.remove(&key.name),
            };
            queue.add(key.name.clone());
        },
    )
}

fn watch_applied_works(member: &Cluster, queue: Queue<String>) -> Cache<AppliedWork> {
    let watch = Watch::new(member, APPLIED_WORK.all()).page_size(PAGE_SIZE);
    Cache::start(watch, AppliedWork::read, move |key, _, _| queue.add(key.name.clone()))
}
