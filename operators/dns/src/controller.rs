//! Reconciles each namespace that has a `DNSBridge`. No other namespace's pods are watched.

use std::{collections::BTreeMap, sync::Arc};

use chrono::Utc;
use pennant_api::dns::DNSBridge;
use pennant_runtime::{
    Cache, Cluster, Controller, Key, KeyedState, Next, Queue, Result, StatusWriter, Subject, Watch, cache,
    kinds::{DNS_BRIDGE, NAMESPACE},
    status::Transition,
};

use crate::{
    namespace::{Namespace, Observed},
    plan::{Plan, plan},
    report::{self, PassResult},
    slice::Reference,
    vcluster::Service,
};

const NAMESPACES: Controller = Controller { name: "dns", kind: &NAMESPACE, concurrency: 16 };

/// The bridges of one namespace.
type Bridges = [(Key, Arc<DNSBridge>)];

struct Reconciler {
    host: Cluster,
    cluster_domain: String,
    queue: Queue<String>,
    bridges: Cache<DNSBridge>,
    namespaces: KeyedState<String, Arc<Namespace>>,
}

/// Runs for ever. `cluster_domain` is the host's, and only completes the examples in a status.
pub async fn run(host: Cluster, cluster_domain: String) {
    let queue = Queue::default();
    let bridges = Cache::start(Watch::new(&host, DNS_BRIDGE.all()), cache::decoded, {
        let queue = queue.clone();
        move |key, _, _| queue.add(key.namespace.clone())
    });
    bridges.current().await;
    let reconciler =
        Arc::new(Reconciler { host, cluster_domain, queue: queue.clone(), bridges, namespaces: KeyedState::default() });
    queue.reconcile(NAMESPACES, |name| reconciler.clone().reconcile(name)).await;
}

impl Reconciler {
    async fn reconcile(self: Arc<Self>, name: String) -> Result<Next> {
        let mut bridges = self.bridges.within(&name);
        bridges.retain(|(_, bridge)| bridge.metadata.deletion_timestamp.is_none());
        let Some(namespace) = self.namespaces.get(&name) else {
            if !bridges.is_empty() {
                let namespace = Namespace::watch(&self.host, &name, &self.queue);
                self.namespaces.insert(name, Arc::new(namespace));
            }
            return Ok(Next::AwaitChange);
        };
        let observed = match namespace.observe() {
            Ok(Some(observed)) => observed,
            Ok(None) => return Ok(Next::AwaitChange),
            Err(error) => {
                self.report(&bridges, &PassResult::ReadFailed(error)).await?;
                return Ok(Next::AwaitChange);
            }
        };

        let plans = plan_services(&observed, &bridges);
        let wanted: BTreeMap<_, _> =
            plans.iter().flat_map(|plan| &plan.companions).map(|(name, slice)| (name.as_str(), slice)).collect();
        let published = namespace.publish(&observed, wanted).await;

        self.report(&bridges, &PassResult::Planned { plans: &plans, write_error: published.as_ref().err() }).await?;
        published?;
        if bridges.is_empty() {
            self.namespaces.remove(&name);
        }
        Ok(Next::AwaitChange)
    }

    async fn report(&self, bridges: &Bridges, result: &PassResult<'_>) -> Result<()> {
        for (key, bridge) in bridges {
            let status = report::status(bridge, result, &self.cluster_domain, Utc::now());
            if bridge.status.as_ref() == Some(&status) {
                continue;
            }
            let subject = Subject { kind: &DNS_BRIDGE, key, uid: bridge.metadata.uid.as_deref().unwrap_or_default() };
            let before = bridge.status.as_ref().map_or(&[][..], |status| &status.conditions);
            let writer = StatusWriter { cluster: &self.host, cache: &self.bridges, subject };
            writer.write(&status, Transition { before, after: &status.conditions }).await?;
        }
        Ok(())
    }
}

/// A plan for each Service that some bridge covers.
fn plan_services<'a>(observed: &'a Observed, bridges: &Bridges) -> Vec<Plan<'a>> {
    let pods = observed.pods_by_uid();
    let slices = observed.slices_by_service_uid();
    let mut plans = Vec::new();
    for service in &observed.services {
        if let Some(owner) = owner(bridges, service) {
            let slices = slices.get(service.uid.as_str()).map_or(&[][..], Vec::as_slice);
            plans.push(plan(service, slices, &pods, &owner));
        }
    }
    plans
}

/// Where bridges overlap, the oldest owns the companions, so that each record exists once.
fn owner(bridges: &Bridges, service: &Service) -> Option<Reference> {
    let covering = bridges.iter().filter(|(_, bridge)| report::covers(bridge, service));
    let (key, bridge) = covering.min_by_key(|(_, bridge)| &bridge.metadata.creation_timestamp)?;
    Some(Reference { name: key.name.clone(), uid: bridge.metadata.uid.clone()? })
}
