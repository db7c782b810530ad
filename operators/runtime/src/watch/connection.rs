//! Opens a collection's watch requests, one after another, and tells a clean end of one from a break.

use std::time::{Duration, Instant};

use futures::{StreamExt, future::OptionFuture};
use http_body_util::BodyExt;
use parking_lot::Mutex;

use super::source::Source;
use crate::{Result, backoff, client::Chunks, cluster::Call, error::Cause};

pub const LONGEST_BACKOFF: Duration = Duration::from_secs(15);
/// How much longer than asked the server may take to end a watch.
const GRACE: Duration = Duration::from_secs(15);
/// A watch that ends sooner than this counts as a failure, so that a server which hangs up at once is not hammered.
const STEADY: Duration = Duration::from_secs(2);

pub struct Connection {
    pub source: Source,
    history: Mutex<History>,
}

#[derive(Default)]
struct History {
    /// Failures since the last steady watch.
    failures: u32,
    /// When the present watch request was made.
    opened: Option<Instant>,
    /// The version of the last list, unless it has expired.
    listed: Option<String>,
}

impl History {
    /// Returns whether there was a watch that ended too soon.
    fn close(&mut self) -> bool {
        let Some(opened) = self.opened.take() else { return false };
        if opened.elapsed() < STEADY {
            return true;
        }
        self.failures = 0;
        false
    }
}

impl Connection {
    pub fn new(source: Source) -> Self {
        Self { source, history: Mutex::default() }
    }

    pub fn note_list(&self, version: &str) {
        let mut history = self.history.lock();
        history.opened = None;
        history.listed = Some(version.into());
    }

    /// Returns the number of failures in a row.
    pub fn note_failure(&self, has_expired: bool) -> u32 {
        let mut history = self.history.lock();
        history.close();
        history.failures = history.failures.saturating_add(1);
        if has_expired {
            history.listed = None;
        }
        history.failures
    }

    /// Fails while the server takes no watches. One that is still filling its cache refuses them cheaply, but serves
    /// lists from etcd, and a fleet that lists again and again keeps it from ever finishing.
    pub async fn probe_watch(&self) -> Result<()> {
        let Some(version) = self.history.lock().listed.clone() else { return Ok(()) };
        let path = self.source.watch_path(&version, STEADY);
        match self.source.cluster.open(&Call::get(&path, self.source.rendering.accept(false))).await {
            Err(error) if matches!(error.code(), None | Some(429)) => Err(error),
            _ => Ok(()),
        }
    }

    /// The changes after `version`. If the stream ends without an error, the next one may go on where it stopped.
    pub async fn open(&self, version: &str) -> Result<Chunks> {
        let ended_early = self.history.lock().close();
        if ended_early {
            tokio::time::sleep(backoff::after(self.note_failure(false), LONGEST_BACKOFF)).await;
        }
        self.history.lock().opened = Some(Instant::now());

        let Source { cluster, rendering, life, .. } = &self.source;
        let life = backoff::jittered(*life);
        let path = self.source.watch_path(version, life);
        let call = Call::get(&path, rendering.accept(false));
        // This connection may be as dead as the one that was noticed. Watching again from the same version is cheap.
        let replaced = OptionFuture::from(cluster.pool().map(|pool| pool.replaced()));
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
        Ok(chunks.map(move |chunk| chunk.map_err(&broken)).take_until(replaced).boxed())
    }
}
