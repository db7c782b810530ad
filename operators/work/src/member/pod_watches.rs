//! Follows the pods and warnings of a namespace for as long as a Work has a workload there that is not available.

mod summary;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::api::core::v1::Event;
use pennant_runtime::{Cache, Item, Key, KeyedState, Kind, Queue, SharedByKey, Watch, kinds};

use self::summary::{Pod, Warning};
use super::{
    agent::Agent,
    model::{work::Work, workload::Workload},
    watches::wait_for_list,
};

static EVENT: Kind = kinds::namespaced::<Event>();
const PAGE_SIZE: u32 = 50;
/// A rollout that is over by then costs no request.
const GRACE: Duration = Duration::from_secs(2);
/// Pods change in bursts.
const GATHER: Duration = Duration::from_millis(500);
const MOST_NAMESPACES: usize = 10;

#[derive(Default)]
pub struct PodWatches(SharedByKey<String, NamespaceWatch>);

/// Where `workRole` does not allow one of the two, that stays empty.
struct NamespaceWatch {
    pods: Cache<Pod>,
    warnings: Cache<Warning>,
    readers: Readers,
}

/// The workloads in the namespace, by the name of their Work.
type Readers = Arc<KeyedState<String, Vec<Workload>>>;

/// The workloads that one Work's last pass found unavailable.
#[derive(Default)]
pub struct Unavailable {
    /// The Work's generation, and since when that has had any.
    since: Option<(i64, Instant)>,
    workloads: Vec<Workload>,
    watches: BTreeMap<String, Arc<NamespaceWatch>>,
}

impl NamespaceWatch {
    fn start(agent: &Agent, namespace: &str) -> Self {
        let readers = Readers::default();
        let watch = |collection| Watch::new(&agent.as_work, collection).page_size(PAGE_SIZE);
        let (queue, of_pods) = (agent.queue.clone(), readers.clone());
        let pods = Cache::start(
            watch(kinds::POD.within(namespace)),
            |item: &Item| Pod::of(&item.decode().ok()?),
            move |_: &Key, old: Option<&Pod>, new: Option<&Pod>| {
                if old != new {
                    wake(&queue, &of_pods, |workload| old.into_iter().chain(new).any(|pod| pod.is_of(workload)));
                }
            },
        );
        let (queue, of_warnings) = (agent.queue.clone(), readers.clone());
        let warnings = Cache::start(
            watch(EVENT.within(namespace).with_fields("type=Warning")),
            |item: &Item| Warning::of(&item.decode().ok()?),
            move |_: &Key, old: Option<&Warning>, new: Option<&Warning>| {
                if let Some(warning) = new.or(old).filter(|_| old != new) {
                    wake(&queue, &of_warnings, |it| warning.about.kind == "Pod" || it.is_behind(&warning.about));
                }
            },
        );
        Self { pods, warnings, readers }
    }
}

fn wake(queue: &Queue<String>, readers: &Readers, concerns: impl Fn(&Workload) -> bool) {
    readers.with(|readers| {
        for (work, _) in readers.iter().filter(|(_, workloads)| workloads.iter().any(&concerns)) {
            queue.add_after(work.clone(), GATHER);
        }
    });
}

impl Unavailable {
    /// By the workload's UID. What the pods of another generation say is not about this one.
    pub fn causes(&self, work: &Work) -> HashMap<String, String> {
        let mut causes = HashMap::new();
        if self.since.is_none_or(|(generation, _)| generation != work.generation) {
            return causes;
        }
        for (namespace, watch) in &self.watches {
            let (pods, warnings) = (watch.pods.values(), watch.warnings.values());
            for workload in self.workloads.iter().filter(|workload| workload.identity.namespace == *namespace) {
                causes.extend(summary::cause(workload, &pods, &warnings).map(|cause| (workload.uid.clone(), cause)));
            }
        }
        causes
    }
}

/// What a pass is followed by, for the sake of its workloads' pods.
#[derive(PartialEq, Eq)]
pub enum FollowUp {
    None,
    PassAt(Instant),
    /// The pass lacked causes that the Work's status may have, so its result is not to be reported.
    Repeat,
}

impl PodWatches {
    /// `is_resumed` says that the Work's status is from before the agent's restart.
    pub async fn follow(
        &self,
        agent: &Agent,
        work: &Work,
        state: &mut Unavailable,
        workloads: Vec<Workload>,
        is_resumed: bool,
    ) -> FollowUp {
        let now = Instant::now();
        let is_repeated = is_resumed && state.since.is_none() && !workloads.is_empty();
        let since = match state.since {
            Some((generation, since)) if generation == work.generation => since,
            _ => now.checked_sub(GRACE).filter(|_| is_repeated).unwrap_or(now),
        };
        let is_due = since + GRACE <= now;
        let namespaces: BTreeSet<_> = workloads.iter().map(|it| &it.identity.namespace).filter(|_| is_due).collect();
        let mut watches = BTreeMap::new();
        for namespace in namespaces.into_iter().take(MOST_NAMESPACES) {
            let watch = self.0.get_or_start(namespace, || NamespaceWatch::start(agent, namespace));
            let own = workloads.iter().filter(|workload| workload.identity.namespace == *namespace);
            watch.readers.insert(work.name.clone(), own.cloned().collect());
            watches.insert(namespace.clone(), watch);
        }
        for (_, watch) in state.watches.iter().filter(|(namespace, _)| !watches.contains_key(*namespace)) {
            watch.readers.remove(&work.name);
        }
        // A watch that was running already tells nothing of the pods that it has.
        let has_more = watches.len() > state.watches.len() || workloads.iter().any(|it| !state.workloads.contains(it));
        *state = Unavailable { since: (!workloads.is_empty()).then_some((work.generation, since)), workloads, watches };

        if is_repeated {
            for watch in state.watches.values() {
                tokio::join!(wait_for_list(&watch.pods), wait_for_list(&watch.warnings));
            }
            FollowUp::Repeat
        } else if state.since.is_some() && (!is_due || has_more) {
            FollowUp::PassAt((since + GRACE).max(now + GATHER))
        } else {
            FollowUp::None
        }
    }
}
