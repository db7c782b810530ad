//! The one thread on which expressions are parsed and evaluated and answers merged.
//!
//! Queries together thus take at most one core, and never hold up a heartbeat. The thread also has the deep stack
//! that the CEL parser and interpreter need.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{LazyLock, mpsc},
    thread,
};

use pennant_expression::STACK_BYTES;
use tokio::sync::oneshot;

type Job = Box<dyn FnOnce() + Send>;

/// Each caller waits for its job, so the queue holds at most one per query.
static JOBS: LazyLock<mpsc::Sender<Job>> = LazyLock::new(|| {
    let (sender, jobs) = mpsc::channel::<Job>();
    let work = move || {
        for job in jobs {
            // A panic drops the job's sender, which tells its caller.
            let _ = catch_unwind(AssertUnwindSafe(job));
        }
    };
    if let Err(error) = thread::Builder::new().name("query".into()).stack_size(STACK_BYTES).spawn(work) {
        tracing::error!(%error, "cannot start the thread that evaluates queries");
    }
    sender
});

#[derive(Debug, thiserror::Error)]
#[error("evaluating the query broke off; the log of this process has the cause")]
pub struct Aborted;

/// Runs `job` after those that came before it. A job should take milliseconds; longer work goes in slices.
pub async fn run<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> Result<T, Aborted> {
    let (sender, result) = oneshot::channel();
    let job = move || {
        if !sender.is_closed() {
            drop(sender.send(job()));
        }
    };
    JOBS.send(Box::new(job)).map_err(|_| Aborted)?;
    result.await.map_err(|_| Aborted)
}

#[cfg(test)]
mod tests {
    use futures::executor::block_on;

    use super::*;

    #[test]
    fn a_panic_ends_only_its_own_job() {
        assert!(block_on(run(|| panic!("on purpose"))).is_err());
        assert_eq!(block_on(run(|| 6 * 7)).unwrap(), 42);
    }
}
