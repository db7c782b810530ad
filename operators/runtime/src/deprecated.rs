//! Names from earlier releases, which keep working.

use std::{
    fmt::{Debug, Display},
    hash::Hash,
};

use crate::{Cluster, Next, Queue, Subject};

#[deprecated(note = "use `Subject::normal`, which takes a `Reason`")]
pub fn normal(cluster: &Cluster, subject: Subject<'_>, reason: &str, message: &str) {
    subject.publish(cluster, "Normal", reason, message);
}

#[deprecated(note = "use `Subject::warning`, which takes a `Reason`")]
pub fn warning(cluster: &Cluster, subject: Subject<'_>, reason: &str, message: &str) {
    subject.publish(cluster, "Warning", reason, message);
}

impl<K: Clone + Debug + Hash + Ord + Send + 'static> Queue<K> {
    #[deprecated(note = "use `Queue::reconcile`, whose spans name the kind")]
    pub async fn run<F, E>(&self, controller: &'static str, concurrency: usize, reconcile: impl Fn(K) -> F)
    where
        F: Future<Output = Result<Next, E>> + Send + 'static,
        E: Display,
    {
        let span = |key: &K| tracing::error_span!("reconcile", controller, object = ?key);
        self.run_in_spans(controller, concurrency, span, reconcile).await;
    }
}
