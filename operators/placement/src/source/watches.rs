//! Tells placements which of their reads are out of date, from one watch of metadata for each kind.

use std::{collections::HashSet, sync::Arc};

use futures::StreamExt;
use parking_lot::Mutex;
use pennant_runtime::{Cluster, Key, Kind, Rendering, SharedByKey, Task, Watch, watch::Event};

use super::{query::Query, reader::Subscription};

type Outdated = Arc<dyn Fn(&Key, &Query) + Send + Sync>;
type Listeners = Arc<Mutex<HashSet<Listener>>>;

pub struct Watches {
    cluster: Cluster,
    outdated: Outdated,
    kinds: SharedByKey<Kind, KindWatch>,
}

struct KindWatch {
    listeners: Listeners,
    _task: Task,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Listener {
    placement: Key,
    query: Query,
}

/// Ends when dropped, and the kind's watch with the last one.
struct Listening {
    watch: Arc<KindWatch>,
    listener: Listener,
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.watch.listeners.lock().remove(&self.listener);
    }
}

impl Watches {
    pub fn new(cluster: &Cluster, outdated: impl Fn(&Key, &Query) + Send + Sync + 'static) -> Self {
        Self { cluster: cluster.clone(), outdated: Arc::new(outdated), kinds: SharedByKey::default() }
    }

    pub fn subscribe(&self, placement: &Key, query: &Query) -> Subscription {
        let listener = Listener { placement: placement.clone(), query: query.clone() };
        let watch = self.kinds.get_or_start(&query.kind, || self.start(listener.clone()));
        watch.listeners.lock().insert(listener.clone());
        Box::new(Listening { watch, listener })
    }

    /// The first listener is there from the start, since a shared watch may be synced at once.
    fn start(&self, first: Listener) -> KindWatch {
        let watch = Watch::new(&self.cluster, first.query.kind.all()).rendered(Rendering::Metadata).shared();
        let listeners = Arc::new(Mutex::new(HashSet::from([first])));
        let task = Task::spawn(follow(watch, listeners.clone(), self.outdated.clone()));
        KindWatch { listeners, _task: task }
    }
}

async fn follow(watch: Watch, listeners: Listeners, outdated: Outdated) {
    let mut events = watch.events();
    let mut is_synced = false;
    while let Some(event) = events.next().await {
        for Listener { placement, query } in listeners.lock().iter() {
            if outdates(&event, query, is_synced) {
                outdated(placement, query);
            }
        }
        is_synced = match event {
            Event::Synced => true,
            Event::Applied(_) | Event::Deleted(_) => is_synced,
            _ => false,
        };
    }
}

/// The objects of a list say nothing by themselves. Its end outdates every read, since changes may have been missed.
fn outdates(event: &Event, query: &Query, was_synced: bool) -> bool {
    match event {
        Event::Applied(item) | Event::Deleted(item) => was_synced && query.covers(item),
        Event::Synced => true,
        Event::Failed(_) => was_synced,
        _ => false,
    }
}
