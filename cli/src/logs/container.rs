//! Reads or follows the log of one container.

use std::{sync::Arc, time::Duration};

use chrono::{DateTime, SecondsFormat, Utc};
use futures::{AsyncBufReadExt, AsyncReadExt, TryStreamExt};
use http_body_util::BodyExt;
use kube::client::Body;
use pennant_runtime::{Cluster, Error, Path, Result, backoff, cluster::Call, error::Cause};
use tokio::sync::{Semaphore, mpsc, watch};

use super::{
    args::Args,
    cursor::Cursor,
    output::{Line, News, Source},
    pods::Container,
};

/// A longer line is printed in parts.
const LONGEST_LINE: u64 = 256 << 10;
/// How long a log that is not followed may pause.
const SILENCE_LIMIT: Duration = Duration::from_secs(30);
/// A followed log is opened again after so long, since a dead connection looks like a quiet container.
const QUIET_LIMIT: Duration = Duration::from_secs(180);
/// The kubelet says so in place of a log, with the status 200.
const LOG_IS_GONE: &[u8] = b"unable to retrieve container logs";
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);

pub struct ContainerLog {
    pub hub: Cluster,
    pub pod: Path,
    pub source: Arc<Source>,
    pub args: Arc<Args>,
    pub output: mpsc::Sender<News>,
}

/// Where in a log to begin.
#[derive(Clone, Copy)]
pub enum Start {
    /// As `--tail` and `--since` say.
    AsAsked,
    Beginning,
    At(DateTime<Utc>),
}

impl ContainerLog {
    pub async fn read_once(&self) {
        let path = self.path(Start::AsAsked).param("previous", self.args.previous);
        let read = async { self.print(self.open(&path).await?, &mut Cursor::default(), SILENCE_LIMIT).await };
        if let Err(error) = read.await {
            let _ = self.output.send(News::Broken(self.source.clone(), error)).await;
        }
    }

    /// Ends when the pod is gone, which is when `states` closes, and its log has been read to the end.
    pub async fn follow(self, mut start: Start, mut states: watch::Receiver<Container>, places: Arc<Semaphore>) {
        let mut cursor = Cursor::default();
        let mut failures = 0;
        loop {
            let Ok(was_running) = states.wait_for(|state| state.has_log).await.map(|state| state.is_running) else {
                return;
            };
            if places.available_permits() == 0 {
                let _ = self.output.send(News::TooMany(self.source.cluster.clone())).await;
            }
            let place = places.acquire().await;
            match self.follow_once(&mut start, &mut cursor, failures > 0).await {
                Ok(()) | Err(Error { cause: Cause::TimedOut(QUIET_LIMIT), .. }) => failures = 0,
                Err(error) => {
                    failures += 1;
                    // One failure is usual when a pod goes, and an outage is told for the whole cluster.
                    if failures == 3 && error.code() != Some(503) {
                        let _ = self.output.send(News::Broken(self.source.clone(), error)).await;
                    }
                }
            }
            drop(place);
            // The stream of a running container also ends when something on its way is restarted.
            let is_unfinished = was_running || failures > 0;
            tokio::select! {
                changed = states.changed() => if changed.is_err() { return },
                () = tokio::time::sleep(backoff::after(failures + 3, LONGEST_BACKOFF)), if is_unfinished => {}
            }
        }
    }

    async fn follow_once(&self, start: &mut Start, cursor: &mut Cursor, is_after_break: bool) -> Result<()> {
        // The container may have crashed during the break, and its last lines would say why.
        if is_after_break && let Some(time) = cursor.resume() {
            let previous = self.path(Start::At(time)).param("previous", true);
            match async { self.print(self.open(&previous).await?, cursor, SILENCE_LIMIT).await }.await {
                // There is none, or none any more.
                Err(error) if error.code() == Some(400) || matches!(error.cause, Cause::Malformed(_)) => {}
                printed => printed?,
            }
        }
        let asked = Utc::now();
        let body = self.open(&self.path(cursor.resume().map_or(*start, Start::At)).param("follow", true)).await?;
        // With no line to go by, the same flags would skip what is written until the next stream.
        match (*start, &self.args.since) {
            (Start::AsAsked, _) if self.args.tail >= 0 => *start = Start::At(asked),
            (Start::AsAsked, Some(since)) => *start = Start::At(asked - since.get()),
            _ => {}
        }
        self.print(body, cursor, QUIET_LIMIT).await
    }

    fn path(&self, start: Start) -> Path {
        let mut path =
            self.pod.clone().join("log").param("container", &self.source.container).param("timestamps", true);
        match start {
            Start::Beginning => {}
            Start::At(time) => path = path.param("sinceTime", time.to_rfc3339_opts(SecondsFormat::Secs, true)),
            Start::AsAsked => {
                if let Some(since) = &self.args.since {
                    path = path.param("sinceSeconds", since.get().as_secs().max(1));
                }
                if let Some(time) = self.args.since_time {
                    path = path.param("sinceTime", time.to_rfc3339_opts(SecondsFormat::Secs, true));
                }
                if self.args.tail >= 0 {
                    path = path.param("tailLines", self.args.tail);
                }
            }
        }
        path
    }

    async fn open(&self, path: &Path) -> Result<Body> {
        self.hub.open(&Call::get(path, "*/*")).await
    }

    async fn print(&self, body: Body, cursor: &mut Cursor, patience: Duration) -> Result<()> {
        let mut reader = body.into_data_stream().map_err(std::io::Error::other).into_async_read();
        let failed = |cause| Error::new("read the log", cause);
        // The parts of a long line go the way of its first.
        let mut is_new = true;
        let mut begins_line = true;
        loop {
            let mut bytes = Vec::new();
            let read =
                tokio::time::timeout(patience, (&mut reader).take(LONGEST_LINE).read_until(b'\n', &mut bytes)).await;
            let read = read.map_err(|_| failed(Cause::TimedOut(patience)))?;
            if read.map_err(|_| failed(Cause::Unreachable("the connection broke before the log's end".into())))? == 0 {
                return Ok(());
            }
            let is_whole = bytes.pop_if(|last| *last == b'\n').is_some();
            let time = if begins_line { take_time(&mut bytes) } else { None };
            if begins_line && time.is_none() && bytes.starts_with(LOG_IS_GONE) {
                let without = if self.args.previous { "; without --previous you get its last run" } else { "" };
                return Err(failed(Cause::Malformed(format!("the node no longer has this log{without}"))));
            }
            if begins_line {
                is_new = time.is_none_or(|time| cursor.is_new(time));
            }
            begins_line = is_whole;
            if is_new {
                let _ = self.output.send(News::Line(Line { source: self.source.clone(), time, bytes })).await;
            }
        }
    }
}

/// Removes the time that the kubelet has put before a line.
fn take_time(line: &mut Vec<u8>) -> Option<DateTime<Utc>> {
    let end = line.iter().position(|byte| *byte == b' ')?;
    let time = DateTime::parse_from_rfc3339(str::from_utf8(&line[..end]).ok()?).ok()?;
    line.drain(..=end);
    Some(time.to_utc())
}
