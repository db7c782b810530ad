//! Finds the pods on one cluster, and has their logs read or followed.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use futures::StreamExt;
use pennant_runtime::{Cluster, Item, Kind, Path, Rendering, Result, Watch, backoff, kinds, watch::Event};
use tokio::sync::{Semaphore, mpsc, watch};

use super::{
    args::Args,
    container::{ContainerLog, Start},
    output::{Found, News, Source},
    pods::{self, Container},
};

const CONTAINERS_AT_ONCE: usize = 8;
/// It leaves room, in what the gateway allows a user on a member, for the watch and for other commands.
const FOLLOWED_AT_ONCE: usize = 100;
const MOST_PODS: usize = 1000;
const OWNER_PERIOD: Duration = Duration::from_secs(5);

pub struct ClusterLogs {
    pub name: String,
    pub hub: Cluster,
    /// Where the member's API begins, on the hub.
    pub root: Path,
    pub namespace: String,
    pub args: Arc<Args>,
    pub output: mpsc::Sender<News>,
}

/// The containers of a pod that are being followed, by name.
type Followed = HashMap<String, watch::Sender<Container>>;

impl ClusterLogs {
    pub async fn read_once(self) {
        let pods = match self.list().await {
            Ok(pods) => pods,
            Err(error) => return self.tell(Err(error)).await,
        };
        let mut found = Found { pods: pods.len(), containers: 0 };
        let mut logs = Vec::new();
        for pod in &pods {
            for container in pods::containers(pod, self.args.container.as_deref()) {
                found.containers += 1;
                let log = self.log_of(pod, &container);
                match (self.args.previous, container.has_previous_log, container.has_log) {
                    (true, true, _) | (false, _, true) => logs.push(log),
                    (true, false, _) => {}
                    (false, _, false) => drop(self.output.send(News::NotStarted(log.source)).await),
                }
            }
        }
        self.tell(Ok(found)).await;
        futures::stream::iter(&logs).for_each_concurrent(CONTAINERS_AT_ONCE, ContainerLog::read_once).await;
    }

    async fn list(&self) -> Result<Vec<Item>> {
        let Some(pods) = self.pods().await? else { return Ok(Vec::new()) };
        let page = self.hub.page(&pods.param("limit", MOST_PODS), Rendering::Objects).await?;
        if !page.next.is_empty() {
            let _ = self.output.send(News::TooMany(self.name.clone())).await;
        }
        Ok(page.items)
    }

    /// Never returns.
    pub async fn follow(self) {
        let mut start = Start::AsAsked;
        let pods = loop {
            match self.pods().await {
                Ok(Some(pods)) => break pods,
                Ok(None) => {
                    start = Start::Beginning;
                    self.tell(Ok(Found::default())).await;
                }
                Err(error) => self.tell(Err(error)).await,
            }
            tokio::time::sleep(backoff::jittered(OWNER_PERIOD)).await;
        };
        // By the pod's UID.
        let mut followed = HashMap::<String, Followed>::new();
        let mut listed = HashSet::new();
        let places = Arc::new(Semaphore::new(FOLLOWED_AT_ONCE));
        let mut events = Watch::new(&self.hub, pods).events();
        while let Some(event) = events.next().await {
            match event {
                Event::Restarted { .. } => listed.clear(),
                Event::Applied(pod) if followed.len() >= MOST_PODS && !followed.contains_key(&pod.uid) => {
                    let _ = self.output.send(News::TooMany(self.name.clone())).await;
                }
                Event::Applied(pod) => {
                    self.follow_pod(&pod, followed.entry(pod.uid.clone()).or_default(), start, &places);
                    listed.insert(pod.uid);
                }
                Event::Deleted(pod) => {
                    followed.remove(&pod.uid);
                    listed.remove(&pod.uid);
                }
                Event::Synced => {
                    followed.retain(|uid, _| listed.contains(uid));
                    start = Start::Beginning;
                    let containers = followed.values().map(Followed::len).sum();
                    self.tell(Ok(Found { pods: followed.len(), containers })).await;
                }
                Event::Failed(error) => self.tell(Err(error)).await,
                Event::Columns(_) => {}
            }
        }
    }

    fn follow_pod(&self, pod: &Item, followed: &mut Followed, start: Start, places: &Arc<Semaphore>) {
        for container in pods::containers(pod, self.args.container.as_deref()) {
            let states = followed.entry(container.name.clone()).or_insert_with(|| {
                let (states, receiver) = watch::channel(container.clone());
                // All that it will write is new.
                let start = if container.has_log { start } else { Start::Beginning };
                tokio::spawn(self.log_of(pod, &container).follow(start, receiver, places.clone()));
                states
            });
            states.send_if_modified(|state| std::mem::replace(state, container.clone()) != container);
        }
    }

    /// The pods that are meant, as a collection. `None` if the cluster lacks their owner.
    async fn pods(&self) -> Result<Option<Path>> {
        let mut pods = self.collection(&kinds::POD);
        let mut terms = Vec::from_iter(self.args.selector.as_ref().map(ToString::to_string));
        match &self.args.owner {
            Some(pod) if pod.kind == kinds::POD => pods = pods.only(&pod.name),
            Some(owner) => {
                // A list, so that a 404 can only mean that the member is unknown.
                let found = self.hub.page(&self.collection(&owner.kind).only(&owner.name), Rendering::Objects).await?;
                let Some(selector) = found.items.first().and_then(|found| pods::selector_of(&owner.kind, found)) else {
                    return Ok(None);
                };
                terms.push(selector);
            }
            None => {}
        }
        terms.retain(|term| !term.is_empty());
        Ok(Some(pods.labelled(terms.join(","))))
    }

    fn collection(&self, kind: &Kind) -> Path {
        let root = self.root.clone();
        let group = if kind.group.is_empty() { root.join("api") } else { root.join("apis").join(&kind.group) };
        group.join(&kind.version).join("namespaces").join(&self.namespace).join(&kind.plural)
    }

    fn log_of(&self, pod: &Item, container: &Container) -> ContainerLog {
        let source =
            Source { cluster: self.name.clone(), pod: pod.key.name.clone(), container: container.name.clone() };
        ContainerLog {
            hub: self.hub.clone(),
            pod: self.collection(&kinds::POD).join(&pod.key.name),
            source: source.into(),
            args: self.args.clone(),
            output: self.output.clone(),
        }
    }

    async fn tell(&self, found: Result<Found>) {
        let _ = self.output.send(News::Cluster(self.name.clone(), found)).await;
    }
}
