//! Shares the member's API server among the Works, so that none of them delays the others for long.

use std::{pin::pin, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use pennant_runtime::queue;
use tokio::sync::Semaphore;

const AT_ONCE: usize = 32;
const PER_WORK: usize = AT_ONCE / 4;
/// What takes longer waits on something of its own, such as a webhook, and stops counting against the agent's limits.
const SLOW: Duration = Duration::from_secs(1);

pub struct Requests(Semaphore);

impl Default for Requests {
    fn default() -> Self {
        Self(Semaphore::new(AT_ONCE))
    }
}

impl Requests {
    /// Runs a task that makes one request at a time.
    pub async fn one<T>(&self, task: impl Future<Output = T>) -> T {
        let permit = self.0.acquire().await;
        giving_way(task, permit).await
    }

    /// Runs one Work's tasks, and returns the results in order.
    pub async fn in_parallel<T>(&self, tasks: Vec<impl Future<Output = T>>) -> Vec<T> {
        let mut running = FuturesUnordered::new();
        let mut results = Vec::with_capacity(tasks.len());
        for (position, task) in tasks.into_iter().enumerate() {
            if running.len() == PER_WORK {
                results.extend(running.next().await);
            }
            running.push(async move { (position, self.one(task).await) });
        }
        results.extend(running.collect::<Vec<_>>().await);
        results.sort_by_key(|(position, _)| *position);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

/// Runs a task. If it turns out slow, gives up the Work's turn and whatever else is `held`.
pub async fn giving_way<T>(task: impl Future<Output = T>, held: impl Sized) -> T {
    let mut task = pin!(task);
    if let Ok(result) = tokio::time::timeout(SLOW, &mut task).await {
        return result;
    }
    drop(held);
    queue::step_aside();
    task.await
}
