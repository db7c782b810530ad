//! One namespace that has a bridge: its watches, and the writes that bring its companions in line.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use crate::{
    slice::{self, Companion, Native, Slice},
    vcluster::{self, MANAGED_BY, Pod, Service},
};
use futures::{FutureExt, StreamExt, future::select_all};
use pennant_runtime::{
    Cache, Cluster, Item, Key, Path, Queue, Result, Task, Watch,
    cache::State,
    kinds::{ENDPOINT_SLICE, POD, SERVICE},
};

const WRITES_AT_ONCE: usize = 8;
/// Slices and pods can be large, and a page is in memory whole.
const PAGE_SIZE: u32 = 100;

pub struct Namespace {
    name: String,
    host: Cluster,
    pods: Cache<Pod>,
    services: Cache<Service>,
    slices: Cache<Slice>,
    _states: Task,
}

/// The namespace at one moment.
pub struct Observed {
    pods: Vec<Arc<Pod>>,
    pub services: Vec<Arc<Service>>,
    slices: Vec<(Key, Arc<Slice>)>,
}

impl Observed {
    pub fn pods_by_uid(&self) -> HashMap<&str, &Pod> {
        self.pods.iter().map(|pod| (pod.uid.as_str(), &**pod)).collect()
    }

    pub fn slices_by_service_uid(&self) -> HashMap<&str, Vec<&Native>> {
        let mut slices = HashMap::<_, Vec<_>>::new();
        for (_, slice) in &self.slices {
            if let Slice::Native(native) = &**slice {
                slices.entry(native.service_uid.as_str()).or_default().push(native);
            }
        }
        slices
    }
}

enum Write<'a> {
    Create { wanted: &'a Companion },
    Update { uid: &'a str, wanted: &'a Companion },
    Delete { uid: &'a str },
}

impl Namespace {
    /// Puts the namespace on the queue whenever something that matters changes in it.
    pub fn watch(host: &Cluster, name: &str, queue: &Queue<String>) -> Self {
        let pods = follow(host, POD.within(name).labelled(MANAGED_BY), vcluster::pod, queue);
        let services = follow(host, SERVICE.within(name).labelled(MANAGED_BY), vcluster::service, queue);
        let slices = follow(host, ENDPOINT_SLICE.within(name), slice::read, queue);
        let mut states = [pods.states(), services.states(), slices.states()];
        let queue = queue.clone();
        let key = name.to_owned();
        let _states = Task::spawn(async move {
            loop {
                // Also before any change, since the lists may have ended before their states were subscribed to.
                queue.add(key.clone());
                let (changed, ..) = select_all(states.iter_mut().map(|state| state.changed().boxed())).await;
                if changed.is_err() {
                    return;
                }
            }
        });
        Self { name: name.into(), host: host.clone(), pods, services, slices, _states }
    }

    /// `None` while a list is under way: acting on part of one would take records away.
    pub fn observe(&self) -> Result<Option<Observed>> {
        let mut complete = true;
        for state in [self.pods.state(), self.services.state(), self.slices.state()] {
            match state {
                State::Failed(error) => return Err(error),
                State::Filling => complete = false,
                State::Current => {}
            }
        }
        if !complete {
            return Ok(None);
        }
        Ok(Some(Observed { pods: self.pods.values(), services: self.services.values(), slices: self.slices.all() }))
    }

    /// Makes the companions equal `wanted`. One failed write does not stop the others.
    pub async fn publish(&self, observed: &Observed, mut wanted: BTreeMap<&str, &Companion>) -> Result<()> {
        let mut writes = Vec::new();
        for (key, slice) in &observed.slices {
            let Slice::Companion { uid, address_type, intact } = &**slice else { continue };
            // The address type is immutable. The slice comes back with the right one on the next pass.
            match wanted.remove(key.name.as_str()).filter(|wanted| wanted.address_type == *address_type) {
                Some(wanted) if Some(wanted) == intact.as_ref() => {}
                Some(wanted) => writes.push(self.write(&key.name, Write::Update { uid, wanted })),
                None => writes.push(self.write(&key.name, Write::Delete { uid })),
            }
        }
        for (name, wanted) in wanted {
            writes.push(self.write(name, Write::Create { wanted }));
        }
        let results: Vec<_> = futures::stream::iter(writes).buffered(WRITES_AT_ONCE).collect().await;
        results.into_iter().collect()
    }

    async fn write(&self, name: &str, write: Write<'_>) -> Result<()> {
        let path = ENDPOINT_SLICE.named(&self.name, name);
        let written = match write {
            Write::Create { wanted } => {
                self.host.create(&ENDPOINT_SLICE.within(&self.name), &wanted.manifest(name)).await
            }
            Write::Update { uid, wanted } => {
                let mut patch = wanted.manifest(name);
                patch.metadata.uid = Some(uid.into());
                self.host.merge_patch(&path, &patch).await
            }
            Write::Delete { uid } => return self.host.delete(&path, uid).await,
        };
        match written {
            // Someone else was quicker, and the watch is about to say so.
            Err(error) if error.is_conflict() || error.is_not_found() => Ok(()),
            written => written.map(|item| self.slices.remember(&item)),
        }
    }
}

fn follow<T>(host: &Cluster, collection: Path, reduce: fn(&Item) -> Option<T>, queue: &Queue<String>) -> Cache<T>
where
    T: PartialEq + Send + Sync + 'static,
{
    let queue = queue.clone();
    Cache::start(Watch::new(host, collection).page_size(PAGE_SIZE), reduce, move |key, old, new| {
        if old != new {
            queue.add(key.namespace.clone());
        }
    })
}
