//! The agent's half: it applies the member's Works, repairs drift, and reports to the hub.
//!
//! `reconcile` runs one pass over one Work. In it `plan` makes every decision, `observe` shows it what it asks to see,
//! `execute` makes the changes that it orders, and `report` turns its result into the Work's status.
//! Around a pass, `release` renders the Work's charts and runs its hooks, and `cut_off` undoes a change that
//! keeps the agent from the hub. `diff` puts a Work that does not exist yet to the same decisions, and acts on none.

mod agent;
mod cut_off;
mod diff;
mod execute;
mod health;
mod model;
mod observe;
mod plan;
mod pod_cause;
mod pod_watches;
mod reconcile;
mod release;
mod report;
mod requests;
#[cfg(any(test, feature = "simulation"))]
pub(crate) mod simulation;
mod state_secrets;
#[cfg(test)]
mod tests;
mod watches;

use std::sync::Arc;

use pennant_runtime::{Cluster, Controller, kinds};

pub use self::release::Helm;
use self::{
    agent::Agent, cut_off::Trials, diff::Diffs, reconcile::Reconciler, release::Releases, report::Publisher,
    state_secrets::StateSecrets,
};

const WORKS: Controller = Controller { name: "work", kind: &kinds::WORK, concurrency: 16 };
const REPORTS: Controller = Controller { name: "work-status", kind: &kinds::WORK, concurrency: 8 };
const TRIALS: Controller = Controller { name: "cut-off", kind: &kinds::WORK, concurrency: 16 };
/// Together they leave half of the agent's requests to the Works.
const DIFFS: Controller = Controller { name: "member-diff", kind: &kinds::MEMBER_DIFF, concurrency: 2 };

/// Serves the Works in `namespace` of the hub. `as_work` is `member` impersonating the account that applies them.
///
/// Charts need [`run_with_helm`], since Helm makes its own connection to the member.
pub async fn run(hub: Cluster, namespace: String, member: Cluster, as_work: Cluster) {
    run_with_helm(hub, namespace, member, as_work, no_helm()).await;
}

/// Also renders charts. It needs a runtime with several threads.
pub async fn run_with_helm(hub: Cluster, namespace: String, member: Cluster, as_work: Cluster, helm: Helm) {
    execute::register_metrics();
    report::register_metrics();
    let agent = tokio::select! {
        agent = Agent::start(hub.clone(), &namespace, member.clone(), as_work.clone()) => Arc::new(agent),
        () = run_alone(hub.clone(), member, as_work) => return,
    };
    let publisher = Arc::new(Publisher::new(agent.clone()));
    tokio::join!(
        deliver(agent, hub, publisher.clone(), helm),
        publisher.queue.reconcile(REPORTS, |name| publisher.clone().publish(name)),
    );
}

/// For an agent that does not have the hub's Works. All that it does is to undo a change that has cut it off.
pub async fn run_alone(hub: Cluster, member: Cluster, as_work: Cluster) {
    let secrets = StateSecrets { member: member.clone(), as_work: as_work.clone() };
    let Some(namespace) = cut_off::unfinished(secrets).await else { return std::future::pending().await };
    let agent = Arc::new(Agent::alone(&namespace, member, as_work).await);
    deliver(agent.clone(), hub, Arc::new(Publisher::new(agent)), no_helm()).await;
}

async fn deliver(agent: Arc<Agent>, hub: Cluster, publisher: Arc<Publisher>, helm: Helm) {
    let (releases, trials) = tokio::join!(Releases::start(agent.clone(), helm), Trials::start(agent.clone(), hub));
    let trials = Arc::new(trials);
    let reconciler = Arc::new(Reconciler::new(agent.clone(), publisher, releases, trials.clone()));
    let diffs = Arc::new(Diffs::watch(agent.clone(), reconciler.clone()));
    tokio::join!(
        agent.queue.reconcile(WORKS, |name| reconciler.clone().reconcile(name)),
        trials.queue.reconcile(TRIALS, |group| trials.clone().supervise(group)),
        diffs.queue.reconcile(DIFFS, |key| diffs.clone().answer(key)),
    );
}

fn no_helm() -> Helm {
    Helm { program: "helm".into(), kubeconfig: String::new(), query_kubeconfig: String::new() }
}
