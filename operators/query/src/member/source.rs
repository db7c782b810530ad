//! Follows the objects of each resource of a query, and says when they are current and when they cannot be read.

use std::{
    convert::Infallible,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{Stream, StreamExt, future::ready, stream};
use pennant_api::query::ALL_NAMESPACES;
use pennant_runtime::{
    Catalog, Cluster, Error, Kind, Path, Rendering, Task, Watch, backoff, error,
    watch::{Event, SHORT_LIFE},
};
use tokio::sync::mpsc;

use super::{
    columns,
    compiled_query::CompiledQuery,
    format::ListFormat,
    list::{List, ListError, Update},
    resolve,
};
use crate::{
    answer::{Cause, Failure},
    compile::{CompiledResource, NOW, OBJECT},
};

const PAGE_SIZE: u32 = 2500;
/// The most objects that are evaluated together.
const BATCH: usize = 500;
/// An object can have a megabyte, and even its metadata a quarter of that, and a page is in memory at once.
const PAGE_BYTES: usize = 2 << 20;
/// After a watch has failed, how long the next must hold before its list counts as current.
const PROBATION: Duration = Duration::from_secs(5);
/// How soon a new CRD or a new right takes effect.
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);

/// The updates of all resources of a query, each with its position in `spec.resources`.
pub struct Sources {
    query: Arc<CompiledQuery>,
    member: Cluster,
    sender: mpsc::Sender<(usize, Update)>,
    updates: mpsc::Receiver<(usize, Update)>,
    tasks: Vec<Option<Task>>,
}

impl Sources {
    pub fn start(query: &Arc<CompiledQuery>, member: &Cluster) -> Self {
        let (sender, updates) = mpsc::channel(2);
        let tasks = query.resources.iter().map(|_| None).collect();
        let mut sources = Self { query: query.clone(), member: member.clone(), sender, updates, tasks };
        for index in 0..query.resources.len() {
            sources.restart(index);
        }
        sources
    }

    pub fn restart(&mut self, index: usize) {
        let source =
            Source { query: self.query.clone(), index, member: self.member.clone(), sender: self.sender.clone() };
        self.tasks[index] = Some(Task::spawn(source.run()));
    }

    pub fn stop(&mut self, index: usize) {
        self.tasks[index] = None;
    }

    /// What a stopped source had already sent is dropped.
    pub async fn next(&mut self) -> Option<(usize, Update)> {
        loop {
            let (index, update) = self.updates.recv().await?;
            if self.tasks[index].is_some() {
                return Some((index, update));
            }
        }
    }
}

struct Source {
    query: Arc<CompiledQuery>,
    index: usize,
    member: Cluster,
    sender: mpsc::Sender<(usize, Update)>,
}

/// Why a list and its watch ended.
enum End {
    /// It was complete, and it is time to read again.
    Expired,
    /// The list has to start over.
    Interrupted,
    Absent,
    Failed {
        failure: Failure,
        transient: bool,
    },
}

impl From<Failure> for End {
    fn from(failure: Failure) -> Self {
        Self::Failed { failure, transient: false }
    }
}

impl End {
    fn failed(error: &Error, failure: Failure) -> Self {
        let transient = !matches!(error.cause, error::Cause::TimedOut(_)) && !matches!(error.code(), Some(400 | 403));
        Self::Failed { failure, transient }
    }

    fn unreadable(error: &Error, kind: &Kind) -> Self {
        Self::failed(error, resolve::explain(error, kind))
    }
}

impl Source {
    async fn run(self) {
        let mut failures: u32 = 0;
        let mut probation = Duration::ZERO;
        loop {
            let mut listed_at = None;
            let Err(end) = self.read(std::mem::take(&mut probation), &mut listed_at).await;
            let was_steady = listed_at.is_some_and(|since: Instant| since.elapsed() >= LONGEST_BACKOFF);
            failures = if was_steady { 1 } else { failures.saturating_add(1) };
            match end {
                End::Expired => failures = 0,
                End::Absent => self.send(Update::Absent).await,
                // One broken connection is routine, and the next list says whether it was more.
                End::Interrupted | End::Failed { transient: true, .. } if failures == 1 => {}
                End::Failed { failure, .. } => {
                    // What can be listed and not watched would otherwise look current for a moment at every attempt.
                    probation = if listed_at.is_some() { PROBATION } else { Duration::ZERO };
                    self.send(Update::Failed(failure)).await;
                }
                End::Interrupted if listed_at.is_some() => {}
                End::Interrupted => {
                    self.send(Update::Failed(Failure::new(Cause::Error, "the list keeps starting over"))).await;
                }
            }
            if failures > 0 {
                tokio::time::sleep(backoff::after(failures, LONGEST_BACKOFF)).await;
            }
        }
    }

    fn resource(&self) -> &CompiledResource {
        &self.query.resources[self.index]
    }

    async fn send(&self, update: Update) {
        // The receiver owns this task.
        let _ = self.sender.send((self.index, update)).await;
    }

    /// Lists and follows the objects. A complete list counts as current once its watch has held for `probation`.
    async fn read(&self, probation: Duration, listed_at: &mut Option<Instant>) -> Result<Infallible, End> {
        let spec = &self.query.spec;
        let catalog = Catalog::read(&self.member).await.map_err(|error| {
            let message = format!("cannot ask the member's API server: {}", error.cause);
            End::failed(&error, Failure::new(Cause::Error, message))
        })?;
        let served = resolve::resolve(&catalog, &self.resource().spec, spec.cluster_scoped)?.ok_or(End::Absent)?;
        let kind = served.kind.clone();
        let follows_changes = served.supports("watch") && self.query.is_live();
        drop(catalog);

        let format = self.expected_format(&kind).await.map_err(|error| End::unreadable(&error, &kind))?;
        let watches = self.watches(&format);
        let mut list = List::new(format, watches.len());
        let mut events = merged_events(watches, follows_changes).ready_chunks(BATCH);
        let mut current_at = None;
        let mut expires_at = None;
        while follows_changes || !list.is_complete() {
            tokio::select! {
                biased;
                () = sleep_until(expires_at) => return Err(End::Expired),
                () = sleep_until(current_at) => {
                    current_at = None;
                    self.send(Update::Current).await;
                    // Only rows are kept, so evaluating `now` again means listing again.
                    if self.resource().uses(NOW) && spec.pages.is_none() {
                        expires_at = Some(Instant::now() + spec.refresh.get());
                    }
                }
                batch = events.next() => {
                    let updates = list.apply(batch.ok_or(End::Interrupted)?);
                    // Before the error: the refusal of the watch may come in one batch with the end of the list.
                    if list.is_complete() && listed_at.is_none() {
                        let now = Instant::now();
                        *listed_at = Some(now);
                        current_at = Some(now + probation);
                    }
                    let updates = updates.map_err(|error| match error {
                        ListError::MustRestart => End::Interrupted,
                        ListError::Failed(error) => End::unreadable(&error, &kind),
                    })?;
                    for update in updates {
                        self.send(update).await;
                    }
                }
            }
        }
        drop(events);
        self.send(Update::Current).await;
        // What cannot be watched is listed again. A query in the mode Once waits here until it is stopped.
        let refresh_at = if self.query.is_live() { Some(Instant::now() + spec.refresh.get()) } else { None };
        sleep_until(refresh_at).await;
        Err(End::Expired)
    }

    /// Whether the answer's rows have kubectl's columns.
    fn uses_kubectl_columns(&self) -> bool {
        self.query.spec.pages.is_none() && self.resource().columns.is_empty()
    }

    /// Asks for no more of each object than the query needs.
    async fn expected_format(&self, kind: &Kind) -> Result<ListFormat, Error> {
        let resource = self.resource();
        let mut date_columns = None;
        let mut has_whole_objects = resource.uses(OBJECT)
            || !resource.paths.is_empty()
            || self.query.spec.pages.as_ref().is_some_and(|pages| pages.objects);
        if self.uses_kubectl_columns() {
            date_columns = resolve::date_columns(&self.member, kind).await?;
            has_whole_objects |= columns::need_whole_objects(kind, date_columns.as_deref().unwrap_or_default());
        }
        Ok(ListFormat { kind: kind.clone(), headings: Vec::new(), date_columns, has_whole_objects })
    }

    /// One for each namespace, or one for all.
    fn watches(&self, format: &ListFormat) -> Vec<Watch> {
        let spec = &self.query.spec;
        let kind = &format.kind;
        let collections = if !kind.namespaced || spec.namespaces.iter().any(|name| name == ALL_NAMESPACES) {
            vec![kind.all()]
        } else {
            spec.namespaces.iter().map(|namespace| kind.within(namespace)).collect()
        };
        let as_table = self.uses_kubectl_columns() || spec.pages.as_ref().is_some_and(|pages| pages.cells);
        let (rendering, include_object) = match (as_table, format.has_whole_objects) {
            (true, true) => (Rendering::Table, "Object"),
            (true, false) => (Rendering::Table, "Metadata"),
            (false, true) => (Rendering::Objects, ""),
            (false, false) => (Rendering::Metadata, ""),
        };
        let count = collections.len().max(1);
        let selectors = &self.resource().spec;
        let watch = |collection: Path| {
            let path = collection
                .labelled(selectors.label_selector.as_deref().unwrap_or_default())
                .with_fields(selectors.field_selector.as_deref().unwrap_or_default())
                .param("includeObject", include_object);
            Watch::new(&self.member, path)
                .rendered(rendering)
                .page_size((PAGE_SIZE / count as u32).max(50))
                .page_bytes(PAGE_BYTES / count)
                .renewed_within(SHORT_LIFE)
        };
        collections.into_iter().map(watch).collect()
    }
}

/// The events of all watches, each with the number of its watch. Unless changes are followed, each ends with its list.
fn merged_events(watches: Vec<Watch>, follows_changes: bool) -> impl Stream<Item = (usize, Event)> + Unpin {
    stream::select_all(watches.into_iter().enumerate().map(move |(number, watch)| {
        watch.events().scan(false, move |has_ended, event| {
            if *has_ended {
                return ready(None);
            }
            *has_ended = !follows_changes && matches!(event, Event::Synced);
            ready(Some((number, event)))
        })
    }))
}

/// Waits for ever if there is no time.
pub async fn sleep_until(time: Option<Instant>) {
    match time {
        Some(time) => tokio::time::sleep_until(time.into()).await,
        None => std::future::pending().await,
    }
}
