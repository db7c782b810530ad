//! Lets the replicas find each other, so that each can tell its agents which others to dial.
//!
//! Each keeps changing an annotation of its own on one Lease. Only this process's own clock says when one has stopped.

use std::{collections::BTreeMap, sync::OnceLock, time::Duration};

use pennant_api::{Labels, gateway::NAME, names::HUB_NAMESPACE};
use pennant_runtime::{Cache, Cluster, Item, Metadata, Result, Watch, kinds, unguessable};
use serde_json::{Map, Value, json};
use tokio::{
    sync::{Notify, watch},
    time::Instant,
};

const PREFIX: &str = "replica.pennant.dev/";
const PERIOD: Duration = Duration::from_secs(5);
const SILENCE_LIMIT: Duration = Duration::from_secs(15);

pub struct Replicas {
    hub: Cluster,
    pub own_id: String,
    /// Each replica's last value, by its id.
    lease: Cache<Labels>,
    ids: watch::Sender<Vec<String>>,
    first_reached: OnceLock<Instant>,
    reached: Notify,
}

impl Replicas {
    pub fn watch(hub: &Cluster) -> Self {
        let ids = watch::Sender::new(Vec::new());
        let published = ids.clone();
        let lease = Watch::new(hub, kinds::LEASE.within(HUB_NAMESPACE).only(NAME));
        let lease = Cache::start(lease, values_by_id, move |_, _, new| {
            let new: Vec<_> = new.into_iter().flat_map(Labels::keys).cloned().collect();
            published.send_if_modified(|ids| std::mem::replace(ids, new.clone()) != new);
        });
        let own_id = unguessable().split_off(20);
        Self { hub: hub.clone(), own_id, lease, ids, first_reached: OnceLock::new(), reached: Notify::new() }
    }

    /// A replica makes itself known only once the API server has reached it. Before that, agents would dial in vain.
    pub fn note_request(&self) {
        if self.first_reached.set(Instant::now()).is_ok() {
            self.reached.notify_one();
        }
    }

    /// Whether agents may still be on their way to this replica.
    pub fn is_new(&self) -> bool {
        self.first_reached.get().is_none_or(|reached| reached.elapsed() < Duration::from_secs(30))
    }

    pub fn ids(&self) -> watch::Receiver<Vec<String>> {
        self.ids.subscribe()
    }

    pub async fn keep(&self) {
        self.reached.notified().await;
        let mut changed_at = BTreeMap::new();
        for beat in 0u64.. {
            let now = Instant::now();
            // By id and value, so that a new value starts a new count.
            let values = self.lease.values().pop().unwrap_or_default();
            changed_at.retain(|(id, value), _| values.get(id) == Some(value));
            let mut annotations = Map::new();
            for (id, value) in values.iter() {
                if now - *changed_at.entry((id.clone(), value.clone())).or_insert(now) >= SILENCE_LIMIT {
                    annotations.insert(format!("{PREFIX}{id}"), Value::Null);
                }
            }
            annotations.insert(format!("{PREFIX}{}", self.own_id), beat.to_string().into());
            if let Err(error) = self.annotate(annotations).await {
                tracing::warn!(%error, "cannot tell the other replicas of this one");
                // They cannot write either, most likely.
                changed_at.clear();
            }
            tokio::time::sleep(PERIOD).await;
        }
    }

    async fn annotate(&self, annotations: Map<String, Value>) -> Result<()> {
        let path = kinds::LEASE.named(HUB_NAMESPACE, NAME);
        if self.lease.values().is_empty() {
            let lease = json!({"apiVersion": kinds::LEASE.api_version(), "kind": "Lease", "metadata": {"name": NAME}});
            self.hub.apply(&path, &lease).await?;
        }
        self.hub.merge_patch(&path, &json!({"metadata": {"annotations": annotations}})).await.map(drop)
    }
}

fn values_by_id(lease: &Item) -> Option<Labels> {
    let annotations = Metadata::of(lease).ok()?.annotations.into_iter();
    Some(annotations.filter_map(|(key, value)| Some((key.strip_prefix(PREFIX)?.to_owned(), value))).collect())
}
