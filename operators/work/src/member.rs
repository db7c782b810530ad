//! The agent's half: it applies the member's Works, repairs drift, and reports to the hub.
//!
//! `reconcile` runs one pass over one Work. In it `plan` makes every decision, `observe` shows it what it asks to see,
//! `execute` makes the changes that it orders, and `report` turns its result into the Work's status.
//! Around a pass, `release` renders the Work's charts and runs its hooks.

mod agent;
mod execute;
mod health;
mod model;
mod observe;
mod plan;
mod reconcile;
mod release;
mod report;
mod requests;
#[cfg(any(test, feature = "simulation"))]
pub(crate) mod simulation;
#[cfg(test)]
mod tests;
mod watches;

use std::sync::Arc;

use pennant_runtime::{Cluster, Controller, kinds};

pub use self::release::Helm;
use self::{agent::Agent, reconcile::Reconciler, release::Releases, report::Publisher};

const WORKS: Controller = Controller { name: "work", kind: &kinds::WORK, concurrency: 16 };
const REPORTS: Controller = Controller { name: "work-status", kind: &kinds::WORK, concurrency: 8 };

/// Serves the Works in `namespace` of the hub. `as_work` is `member` impersonating the account that applies them.
///
/// Charts need [`run_with_helm`], since Helm makes its own connection to the member.
pub async fn run(hub: Cluster, namespace: String, member: Cluster, as_work: Cluster) {
    run_with_helm(hub, namespace, member, as_work, Helm { program: "helm".into(), kubeconfig: String::new() }).await;
}

/// Also renders charts. It needs a runtime with several threads.
pub async fn run_with_helm(hub: Cluster, namespace: String, member: Cluster, as_work: Cluster, helm: Helm) {
    execute::register_metrics();
    report::register_metrics();
    let agent = Arc::new(Agent::start(hub, &namespace, member, as_work).await);
    let publisher = Arc::new(Publisher::new(agent.clone()));
    let releases = Releases::start(agent.clone(), helm).await;
    let reconciler = Arc::new(Reconciler::new(agent.clone(), publisher.clone(), releases));
    tokio::join!(
        agent.queue.reconcile(WORKS, |name| { reconciler.clone().reconcile(name) }),
        publisher.queue.reconcile(REPORTS, |name| publisher.clone().publish(name)),
    );
}
