//! The hub's half: it keeps the finalizer on Works, and tells a deliberate deletion from an accident.

mod execute;
mod observe;
mod plan;
#[cfg(any(test, feature = "simulation"))]
pub(crate) mod simulation;

use std::sync::Arc;

use pennant_runtime::{Cluster, Controller, Key, Next, Queue, Result, kinds};

use self::{observe::Observer, plan::Plan};

const FINALIZER: Controller = Controller { name: "work-finalizer", kind: &kinds::WORK, concurrency: 16 };

pub async fn run(cluster: Cluster) {
    let queue = Queue::<Key>::default();
    let observer = Arc::new(Observer::start(cluster, &queue).await);
    queue.reconcile(FINALIZER, |key| reconcile(observer.clone(), key)).await;
}

async fn reconcile(observer: Arc<Observer>, key: Key) -> Result<Next> {
    match follow_plan(&observer, &key).await {
        // The Work changed meanwhile.
        Err(error) if error.is_not_found() || error.is_conflict() => Ok(Next::Retry),
        other => other,
    }
}

async fn follow_plan(observer: &Observer, key: &Key) -> Result<Next> {
    let Some(watched) = observer.watched(key) else { return Ok(Next::AwaitChange) };
    let mut plan = plan::start(watched);
    loop {
        plan = match plan {
            Plan::Observe(look) => observer.observe(key, look).await?,
            Plan::Execute(action) => {
                execute::execute(&observer.cluster, &observer.works, key, action).await?;
                Plan::Wait(Next::AwaitChange)
            }
            Plan::Wait(next) => return Ok(next),
        };
    }
}
