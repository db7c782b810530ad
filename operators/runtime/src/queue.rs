//! The keys that wait to be reconciled: first come, first served, each at most once, and never twice at a time.
//!
//! It runs on kube's scheduler. kube's `Controller` needs a store of whole objects, which a hub with ten thousand Works
//! cannot afford.

mod requests;
mod slots;
mod telemetry;

use std::{
    collections::HashMap,
    fmt::{Debug, Display},
    hash::Hash,
    panic::AssertUnwindSafe,
    pin::pin,
    sync::Arc,
    time::Duration,
};

use futures::{FutureExt, StreamExt};
use tokio::task::JoinSet;
use tracing::Instrument;

pub use self::slots::step_aside;
use self::{requests::Requests, slots::Slots, telemetry::Telemetry};
use crate::{Kind, backoff};

const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

/// What a reconciler wants to happen next. A change to the key brings it back sooner in any case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    AwaitChange,
    After(Duration),
    /// Try again with back-off, as after an error, for a failure that the reconciler has reported itself.
    Retry,
}

/// How a queue is run, and what its logs and metrics call it.
#[derive(Clone, Copy)]
pub struct Controller<'a> {
    pub name: &'static str,
    /// The kind of the objects that the keys name.
    pub kind: &'a Kind,
    pub concurrency: usize,
}

pub struct Queue<K> {
    requests: Arc<Requests<K>>,
    slots: Arc<Slots>,
}

impl<K> Clone for Queue<K> {
    fn clone(&self) -> Self {
        Self { requests: self.requests.clone(), slots: self.slots.clone() }
    }
}

impl<K> Default for Queue<K> {
    fn default() -> Self {
        Self { requests: Arc::default(), slots: Arc::default() }
    }
}

impl<K: Clone + Debug + Hash + Ord + Send + 'static> Queue<K> {
    pub fn add(&self, key: K) {
        self.requests.add(key);
        self.slots.wake();
    }

    /// Adds the key after a delay. The earliest of several timers counts, and any run of the key cancels it.
    pub fn add_after(&self, key: K, delay: Duration) {
        self.requests.add_after(key, delay);
        self.slots.wake();
    }

    /// Steps aside, and waits until every key that is due has run or stepped aside too, but no longer than `longest`.
    pub async fn lull(&self, longest: Duration) {
        self.slots.lull(longest).await;
    }

    /// Reconciles keys for ever, each in a span with its kind and name. An error or a panic is logged, counted, and
    /// retried with back-off. Dropping the future aborts the runs in progress.
    pub async fn reconcile<F, E>(&self, controller: Controller<'_>, reconcile: impl Fn(K) -> F)
    where
        K: Display,
        F: Future<Output = Result<Next, E>> + Send + 'static,
        E: Display,
    {
        let Controller { name, kind, concurrency } = controller;
        // At the highest level, so that warnings have it whatever the log level is.
        let span = |key: &K| tracing::error_span!("reconcile", controller = name, kind = %kind.kind, object = %key);
        self.run_in_spans(name, concurrency, span, reconcile).await;
    }

    pub(crate) async fn run_in_spans<F, E>(
        &self,
        controller: &'static str,
        concurrency: usize,
        span: impl Fn(&K) -> tracing::Span,
        reconcile: impl Fn(K) -> F,
    ) where
        F: Future<Output = Result<Next, E>> + Send + 'static,
        E: Display,
    {
        let telemetry = Telemetry::of(controller);
        let (feed, fed) = futures::channel::mpsc::unbounded();
        let mut scheduler = pin!(kube::runtime::scheduler(fed));
        let mut runs = JoinSet::new();
        // Each running key with the requests that have come for it meanwhile, which then go behind the others.
        let mut running = HashMap::<K, Vec<_>>::new();
        let mut failures = HashMap::new();
        self.requests.repeat_waiting();
        loop {
            for request in self.requests.take() {
                if let Some(deferred) = running.get_mut(&request.message) {
                    deferred.push(request);
                    continue;
                }
                let _ = feed.unbounded_send(request);
                // The scheduler keeps the order only of requests that it is shown one at a time.
                let _ = futures::poll!(scheduler.as_mut().hold().next());
            }
            telemetry.set_depth(self.requests.depth());

            let has_room = self.slots.taken() < concurrency;
            let mut due =
                if has_room { scheduler.as_mut().left_stream() } else { scheduler.as_mut().hold().right_stream() };
            let key = tokio::select! {
                biased;
                Some(key) = due.next() => key,
                Some(Ok((key, next))) = runs.join_next() => {
                    self.requests.put_back(running.remove(&key).unwrap_or_default());
                    self.requeue(key, next, &mut failures);
                    continue;
                }
                () = self.slots.wait_for_change() => continue,
            };

            if let Some(delay) = self.requests.started(&key) {
                telemetry.observe_delay(delay);
            }
            running.insert(key.clone(), Vec::new());
            let span = span(&key);
            let run = reconcile(key.clone()).map(|result| result.map_err(|error| error.to_string())).boxed();
            let run = contain(self.slots.occupy(run), telemetry.clone()).instrument(span);
            runs.spawn(run.map(|next| (key, next)));
        }
    }

    /// `failures` counts the failures in a row of each key.
    fn requeue(&self, key: K, next: Next, failures: &mut HashMap<K, u32>) {
        let earlier = failures.remove(&key).unwrap_or_default();
        match next {
            Next::AwaitChange => {}
            Next::After(delay) => self.add_after(key, delay),
            Next::Retry => {
                let count = earlier.saturating_add(1);
                failures.insert(key.clone(), count);
                self.add_after(key, backoff::after(count, LONGEST_BACKOFF));
            }
        }
    }
}

/// Turns a run's error or panic into a retry.
async fn contain(run: impl Future<Output = Result<Next, String>>, telemetry: Telemetry) -> Next {
    let result = AssertUnwindSafe(run).catch_unwind().await.unwrap_or_else(|_| Err("panicked".into()));
    telemetry.count_run(result.is_ok());
    result.unwrap_or_else(|error| {
        tracing::warn!(error, "reconcile failed; trying again");
        Next::Retry
    })
}

#[cfg(test)]
mod tests;
