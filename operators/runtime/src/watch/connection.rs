//! Opens a collection's watch requests, one after another, and tells a clean end of one from a break.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use parking_lot::Mutex;

use super::{
    history::{History, STEADY},
    source::Source,
};
use crate::{Result, backoff, client::Chunks, cluster::Call, error::Cause};

pub const LONGEST_BACKOFF: Duration = Duration::from_secs(15);
/// How much longer than asked the server may take to end a watch.
const GRACE: Duration = Duration::from_secs(15);

pub struct Connection {
    pub source: Source,
    history: Arc<Mutex<History>>,
}

impl Connection {
    pub fn new(source: Source) -> Self {
        Self { source, history: Arc::default() }
    }

    pub fn note_list(&self, version: &str) {
        self.history.lock().note_list(version, Instant::now());
    }

    /// Returns the number of failures in a row.
    pub fn note_failure(&self, has_expired: bool) -> u32 {
        self.history.lock().note_failure(has_expired, Instant::now())
    }

    /// The watch request has been given up, through no fault of its own.
    pub fn note_abandoned(&self) {
        self.history.lock().close(Instant::now());
    }

    /// Completes when a call has gone unanswered, and the open watch has been as silent. One that has heard something
    /// meanwhile is alive, and the call was merely slow.
    pub async fn presumed_dead(&self) {
        let Some(pool) = self.source.cluster.pool() else { return std::future::pending().await };
        loop {
            let silent_since = pool.fell_silent().await;
            if self.history.lock().is_silent_since(silent_since) {
                return;
            }
        }
    }

    /// Fails while the server takes no watches. One that is still filling its cache refuses them cheaply, but serves
    /// lists from etcd, and a fleet that lists again and again keeps it from ever finishing.
    pub async fn probe_watch(&self) -> Result<()> {
        let Some(version) = self.history.lock().listed() else { return Ok(()) };
        let path = self.source.watch_path(&version, STEADY);
        match self.source.cluster.open(&Call::get(&path, self.source.rendering.accept(false))).await {
            Err(error) if matches!(error.code(), None | Some(429)) => Err(error),
            _ => Ok(()),
        }
    }

    /// The changes after `version`. If the stream ends without an error, the next one may go on where it stopped.
    pub async fn open(&self, version: &str) -> Result<Chunks> {
        let ended_early = self.history.lock().close(Instant::now());
        if ended_early {
            tokio::time::sleep(backoff::after(self.note_failure(false), LONGEST_BACKOFF)).await;
        }
        self.history.lock().note_open(Instant::now());

        let Source { cluster, rendering, life, .. } = &self.source;
        let life = backoff::jittered(self.history.lock().life(*life, Instant::now()));
        let path = self.source.watch_path(version, life);
        let call = Call::get(&path, rendering.accept(false));
        let body = cluster.open(&call).await?;

        let operation = call.operation();
        let broken = move |cause| crate::Error::new(operation.clone(), cause);
        let deadline = tokio::time::Instant::now() + life + GRACE;
        let chunks = futures::stream::try_unfold(body.into_data_stream(), move |mut body| async move {
            let next =
                tokio::time::timeout_at(deadline, body.next()).await.map_err(|_| Cause::TimedOut(life + GRACE))?;
            let chunk = next.transpose().map_err(|error| Cause::unreachable(&error))?;
            Ok(chunk.map(|chunk| (chunk, body)))
        });
        let history = self.history.clone();
        let chunks = chunks.inspect_ok(move |_| history.lock().note_heard(Instant::now()));
        Ok(chunks.map_err(broken).boxed())
    }
}
