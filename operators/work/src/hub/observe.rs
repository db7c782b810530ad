//! Watches Works and what they depend on, and makes the live reads that the hub's plan asks for.

use chrono::{DateTime, Utc};
use pennant_api::names::member_of;
use pennant_runtime::{
    Cache, Cluster, Item, Key, Metadata, Orphaned, Queue, Rendering, Result, Watch, cache,
    fleet::{self, Member},
    kinds::{CRD, REGISTRATION, WORK},
};
use serde::Deserialize;
use serde_json::Value;

use super::plan::{LiveWork, Look, Plan, Registration, Watched, WorkSummary};

pub struct Observer {
    pub cluster: Cluster,
    pub works: Cache<WorkSummary>,
    orphaned: Orphaned,
    members: Cache<Member>,
    /// The namespaces that are being deleted, each with the time when that began.
    deleted_namespaces: Cache<DateTime<Utc>>,
    /// The same for the Work CRD.
    deleted_crd: Cache<DateTime<Utc>>,
}

impl Observer {
    /// Puts each Work that may need something on the `queue`. Returns once the members are known.
    pub async fn start(cluster: Cluster, queue: &Queue<Key>) -> Self {
        let orphaned = Orphaned::default();
        let works = watch_works(&cluster, orphaned.clone(), queue.clone());
        let review = Review { works: works.clone(), queue: queue.clone() };
        let deleted_namespaces = Cache::start(fleet::namespaces(&cluster), deletion_time, {
            let review = review.clone();
            move |key, _, _| review.namespace(&key.name)
        });
        let crd = Watch::new(&cluster, CRD.all().only(&WORK.resource())).rendered(Rendering::Metadata);
        let deleted_crd = Cache::start(crd, deletion_time, {
            let review = review.clone();
            move |_, _, _| review.all()
        });
        let members = fleet::watch(&cluster, move |old, new| {
            if let Some(member) = new.or(old) {
                review.namespace(&member.namespace());
            }
        });
        members.current().await;
        Self { cluster, works, orphaned, members, deleted_namespaces, deleted_crd }
    }

    /// `None` if the Work is gone.
    pub fn watched(&self, key: &Key) -> Option<Watched> {
        let member = member_of(&key.namespace).and_then(|name| self.members.get(&Key::new("", name)));
        Some(Watched {
            key: key.clone(),
            work: *self.works.get(key)?,
            is_registered: member.is_some(),
            is_connected: member.is_some_and(|member| member.connected),
            namespace_deleted: self.deleted_namespaces.get(&Key::new("", &key.namespace)).as_deref().copied(),
            crd_deleted: self.deleted_crd.values().pop().as_deref().copied(),
        })
    }

    pub async fn observe(&self, work: &Key, look: Look) -> Result<Plan> {
        Ok(match look {
            Look::Work(then) => {
                let item = self.cluster.get(&WORK.named(&work.namespace, &work.name)).await?;
                then(item.map(|item| LiveWork::read(&item, &self.orphaned, Utc::now())).transpose()?)
            }
            Look::Registration(name, then) => {
                let item = self.cluster.get(&REGISTRATION.named("", &name)).await?;
                let object = item.map(|item| item.decode::<Value>()).transpose()?;
                then(object.as_ref().and_then(Registration::of))
            }
            Look::Metadata(kind, key, then) => {
                then(Metadata::read(&self.cluster, &kind.named(&key.namespace, &key.name)).await?)
            }
        })
    }
}

/// Puts Works on the queue when something that they depend on has changed.
#[derive(Clone)]
struct Review {
    works: Cache<WorkSummary>,
    queue: Queue<Key>,
}

impl Review {
    fn namespace(&self, namespace: &str) {
        for (key, _) in self.works.within(namespace) {
            self.queue.add(key);
        }
    }

    fn all(&self) {
        for (key, _) in self.works.all() {
            self.queue.add(key);
        }
    }
}

fn watch_works(cluster: &Cluster, orphaned: Orphaned, queue: Queue<Key>) -> Cache<WorkSummary> {
    let summarize = {
        let orphaned = orphaned.clone();
        move |item: &Item| {
            let metadata = metadata(item)?;
            orphaned.observe(&item.key, &metadata);
            Some(WorkSummary::of(&metadata))
        }
    };
    Cache::start(fleet::works(cluster), summarize, move |key, old, new| match new {
        None => orphaned.forget(key),
        Some(work) if work.terminating || (!work.has_cleanup_finalizer && old != new) => queue.add(key.clone()),
        Some(_) => {}
    })
}

fn deletion_time(item: &Item) -> Option<DateTime<Utc>> {
    metadata(item)?.deletion_timestamp
}

/// Unlike [`Metadata::of`], this logs an object that cannot be read.
fn metadata(item: &Item) -> Option<Metadata> {
    #[derive(Deserialize)]
    struct Object {
        metadata: Metadata,
    }
    cache::decoded(item).map(|Object { metadata }| metadata)
}
