//! Which workloads a HorizontalPodAutoscaler scales.

use std::{
    collections::{BTreeSet, HashSet},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use pennant_manifest::Identity;
use pennant_runtime::{Cache, Key, Kind, Watch, cache};

use crate::member::{
    agent::Agent,
    model::manifest::scale_target,
    watches::{is_refused, wait_for_list},
};

static AUTOSCALER: Kind = Kind::namespaced("autoscaling", "v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers");

pub struct Autoscalers {
    workloads: Cache<Identity>,
    was_listed: AtomicBool,
}

impl Autoscalers {
    /// A workload that gains or loses an autoscaler puts the Works that list it on the queue.
    pub fn watch(agent: &Agent) -> Self {
        let works = agent.works.clone();
        let queue = agent.queue.clone();
        let changed = move |_: &Key, old: Option<&Identity>, new: Option<&Identity>| {
            if old == new {
                return;
            }
            for work in works.values() {
                if old.into_iter().chain(new).any(|workload| work.wants(workload).is_some()) {
                    queue.add(work.name.clone());
                }
            }
        };
        let workloads = Cache::start(
            Watch::new(&agent.as_work, AUTOSCALER.all()).page_size(100),
            |item| Some(scale_target(&item.key.namespace, &cache::decoded(item)?)),
            changed,
        );
        Self { workloads, was_listed: AtomicBool::new(false) }
    }

    /// `None` until the autoscalers have been listed once, or the server has refused that.
    pub async fn workloads(&self, namespaces: &BTreeSet<String>) -> Option<HashSet<Arc<Identity>>> {
        if !self.was_listed.load(Ordering::Relaxed) {
            wait_for_list(&self.workloads).await;
            if !self.workloads.is_current() && !is_refused(&self.workloads) {
                return None;
            }
            self.was_listed.store(true, Ordering::Relaxed);
        }
        let autoscalers = namespaces.iter().flat_map(|namespace| self.workloads.within(namespace));
        Some(autoscalers.map(|(_, workload)| workload).collect())
    }
}
