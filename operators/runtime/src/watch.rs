//! Follows a collection for ever: a paged list, then a watch, and a new list whenever continuity is in doubt.
//!
//! kube's watcher cannot follow Tables, fails a whole list on one undecodable object, and after a broken connection
//! resumes from a version that a restored etcd may never reach.

use std::{
    convert::Infallible,
    time::{Duration, Instant},
};

use bytes::{Bytes, BytesMut};
use futures::{FutureExt, SinkExt, StreamExt, channel::mpsc, future::OptionFuture, stream::BoxStream};
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    Cluster, Item, Path, Rendering, backoff,
    cluster::Call,
    error::{Cause, Error, Result},
    page::{PAGE_SIZE, Page},
};

const LONGEST_BACKOFF: Duration = Duration::from_secs(15);
/// The server ends each watch within this time. One that it has not ended soon after is a dead connection.
const WATCH_LIFE: Duration = Duration::from_secs(280);
/// The life of a watch whose silence must be noticed about as soon as that of a member.
pub const SHORT_LIFE: Duration = Duration::from_secs(25);
const FIRST_PAGE_SIZE: usize = 25;
const GRACE: Duration = Duration::from_secs(15);
/// A watch that ends sooner than this counts as a failure, so that a server which hangs up at once is not hammered.
const STEADY: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub enum Event {
    /// A list begins. What has not been `Applied` again by the next `Synced` is gone.
    Restarted {
        resource_version: String,
        asked: Instant,
    },
    /// A Table's `columnDefinitions`, as JSON, for the rows that follow.
    Columns(Bytes),
    Applied(Item),
    Deleted(Item),
    /// The list is complete, and changes follow.
    Synced,
    /// Changes may be missed from now on. `Restarted` follows once the collection can be read again.
    Failed(Error),
}

#[derive(Clone)]
pub struct Watch {
    cluster: Cluster,
    pub(crate) collection: Path,
    rendering: Rendering,
    page_size: u32,
    page_bytes: Option<usize>,
    life: Duration,
    shared: bool,
}

impl Watch {
    pub fn new(cluster: &Cluster, collection: Path) -> Self {
        Self {
            cluster: cluster.clone(),
            collection,
            rendering: Rendering::Objects,
            page_size: PAGE_SIZE,
            page_bytes: None,
            life: WATCH_LIFE,
            shared: false,
        }
    }

    pub fn rendered(self, rendering: Rendering) -> Self {
        Self { rendering, ..self }
    }

    /// Uses one connection with every other shared watch of this collection and rendering on this cluster.
    pub fn shared(self) -> Self {
        Self { shared: true, ..self }
    }

    /// A page is in memory whole, so kinds with large objects want small pages.
    pub fn page_size(self, page_size: u32) -> Self {
        Self { page_size, ..self }
    }

    /// For objects of unknown size: starts with a small page, and aims at this many bytes with each further one.
    pub fn page_bytes(self, bytes: usize) -> Self {
        Self { page_bytes: Some(bytes), ..self }
    }

    /// How many objects to ask for after a page with these.
    fn limit_after(&self, items: &[Item]) -> usize {
        let Some(aim) = self.page_bytes else { return self.page_size as usize };
        let mean = items.iter().map(|item| item.json.len()).sum::<usize>().checked_div(items.len());
        mean.map_or(FIRST_PAGE_SIZE, |mean| aim / mean.max(1)).min(self.page_size as usize).max(1)
    }

    /// A connection that has gone silent is noticed only when its watch should have ended.
    pub fn renewed_within(self, life: Duration) -> Self {
        Self { life, ..self }
    }

    fn path_from(&self, version: &str, life: Duration) -> Path {
        (self.collection.clone())
            .param("watch", true)
            .param("allowWatchBookmarks", true)
            .param("resourceVersion", version)
            .param("timeoutSeconds", life.as_secs())
    }

    /// The events. The stream never ends, and reads only as fast as it is polled.
    pub fn events(self) -> BoxStream<'static, Event> {
        let _ = self.shared;
        let (events, received) = mpsc::channel(16);
        let follower = Follower { watch: self, events, failures: 0, version: None }
            .run()
            .into_stream()
            .filter_map(|()| async { None });
        futures::stream::select(received, follower).boxed()
    }
}

struct Follower {
    watch: Watch,
    events: mpsc::Sender<Event>,
    failures: u32,
    /// That of the last list, unless it has expired.
    version: Option<String>,
}

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(rename = "type")]
    type_: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

impl Follower {
    async fn run(mut self) {
        loop {
            // A new credential or address may lead to another cluster, where the last version means nothing.
            let swapped = self.watch.cluster.swapped();
            tokio::select! {
                () = swapped => {}
                () = self.follow_then_wait() => {}
            }
        }
    }

    async fn follow_then_wait(&mut self) {
        let Err(error) = self.follow().await;
        self.failures += 1;
        // An expired version is routine: a new list mends it.
        let has_expired = error.code() == Some(410);
        self.version.take_if(|_| has_expired);
        if !has_expired || self.failures > 2 {
            self.emit(Event::Failed(error)).await;
        }
        tokio::time::sleep(backoff::after(self.failures, LONGEST_BACKOFF)).await;
    }

    async fn follow(&mut self) -> Result<Infallible> {
        self.knock().await?;
        let mut version = self.list().await?;
        self.version = Some(version.clone());
        loop {
            let opened = Instant::now();
            let ended = self.watch_from(&mut version).await;
            let steady = opened.elapsed() >= STEADY;
            if steady {
                self.failures = 0;
            }
            ended?;
            if !steady {
                self.failures += 1;
                tokio::time::sleep(backoff::after(self.failures, LONGEST_BACKOFF)).await;
            }
        }
    }

    /// Fails while the server takes no watches. One that is still filling its cache refuses them cheaply, but serves
    /// lists from etcd, and a fleet that lists again and again keeps it from ever finishing.
    async fn knock(&self) -> Result<()> {
        let Some(version) = &self.version else { return Ok(()) };
        let path = self.watch.path_from(version, STEADY);
        match self.watch.cluster.open(&Call::get(&path, self.watch.rendering.accept(false))).await {
            Err(error) if matches!(error.code(), None | Some(429)) => Err(error),
            _ => Ok(()),
        }
    }

    async fn list(&mut self) -> Result<String> {
        let mut path = self.watch.collection.clone().param("limit", self.watch.limit_after(&[]));
        let mut asked = Some(Instant::now());
        loop {
            let page = self.watch.cluster.page(&path, self.watch.rendering).await?;
            if let Some(asked) = asked.take() {
                self.emit(Event::Restarted { resource_version: page.resource_version.clone(), asked }).await;
            }
            path = path.param("limit", self.watch.limit_after(&page.items));
            self.emit_all(page.columns, page.items, Event::Applied).await;
            if page.next.is_empty() {
                self.emit(Event::Synced).await;
                return Ok(page.resource_version);
            }
            path = path.param("continue", page.next);
        }
    }

    async fn watch_from(&mut self, version: &mut String) -> Result<()> {
        let life = backoff::jittered(self.watch.life);
        let path = self.watch.path_from(version, life);
        let call = Call::get(&path, self.watch.rendering.accept(false));
        let mut replaced = std::pin::pin!(OptionFuture::from(self.watch.cluster.pool().map(|pool| pool.replaced())));
        let mut body = self.watch.cluster.open(&call).await?;
        let deadline = tokio::time::Instant::now() + life + GRACE;
        let mut pending = BytesMut::new();
        loop {
            let frame = tokio::select! {
                frame = tokio::time::timeout_at(deadline, body.frame()) => frame,
                // This connection may be dead too. Watching again from the same version is cheap.
                _ = &mut replaced => return Ok(()),
            };
            let Some(frame) = frame.map_err(|_| call.failed(Cause::TimedOut(life + GRACE)))? else { return Ok(()) };
            let frame = frame.map_err(|error| call.failed(Cause::unreachable(&error)))?;
            for piece in frame.data_ref().into_iter().flat_map(|data| data.split_inclusive(|byte| *byte == b'\n')) {
                pending.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    let line = std::mem::take(&mut pending).freeze();
                    self.read_line(&line, version).await.map_err(|cause| call.failed(cause))?;
                }
            }
        }
    }

    async fn read_line(&mut self, json: &Bytes, version: &mut String) -> Result<(), Cause> {
        let line: Line = serde_json::from_slice(json).map_err(Cause::malformed)?;
        let object = json.slice_ref(line.object.get().as_bytes());
        let event = match line.type_ {
            "ERROR" => return Err(Cause::refused(500, &object)),
            "DELETED" => Some(Event::Deleted as fn(Item) -> Event),
            "BOOKMARK" => None,
            _ => Some(Event::Applied as fn(Item) -> Event),
        };
        let (columns, items, reached) = if self.watch.rendering == Rendering::Table && is_table(&object) {
            let table = Page::parse(&object)?;
            (table.columns, table.items, table.resource_version)
        } else {
            let item = Item::object(object)?;
            let reached = item.resource_version.clone();
            (None, vec![item], reached)
        };
        if let Some(event) = event {
            self.emit_all(columns, items, event).await;
        }
        if !reached.is_empty() {
            *version = reached;
        }
        Ok(())
    }

    async fn emit_all(&mut self, columns: Option<Bytes>, items: Vec<Item>, event: fn(Item) -> Event) {
        for event in columns.map(Event::Columns).into_iter().chain(items.into_iter().map(event)) {
            self.emit(event).await;
        }
    }

    async fn emit(&mut self, event: Event) {
        // The receiver is part of the stream that drives this future, so it cannot be gone.
        let _ = self.events.feed(event).await;
    }
}

fn is_table(object: &[u8]) -> bool {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Type<'a> {
        kind: &'a str,
        api_version: &'a str,
    }
    serde_json::from_slice::<Type>(object)
        .is_ok_and(|type_| type_.kind == "Table" && type_.api_version == "meta.k8s.io/v1")
}
