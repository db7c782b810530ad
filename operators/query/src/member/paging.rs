//! Sends every matching object in pages, each when the hub has relayed the one before.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::Utc;
use pennant_api::query::{Page, PageNumber};
use pennant_runtime::{Cluster, Key};
use serde_json::value::to_raw_value;

use super::{
    compiled_query::CompiledQuery,
    evaluate::{Evaluator, in_slices},
    format::ListFormat,
    list::{Change, Update},
    object::DecodedObject,
    report::{Report, Reporter},
    source::{Sources, sleep_until},
};
use crate::{
    answer::{Answer, Failure, Found, ResourceAnswer},
    pages::{self, Listing, Object, PLAIN_BYTES, PageData, Record},
    worker,
    write_limit::MIN_WRITE_INTERVAL,
};

/// The least time between two pages of changes. The hub's budget may make it longer.
const CHANGE_PAUSE: Duration = Duration::from_millis(500);

pub async fn answer(mut reporter: Reporter, query: Arc<CompiledQuery>, member: Cluster) {
    let earlier = &reporter.stored().status;
    let unrelayed = earlier.page.as_ref().map(|page| page.number);
    if !query.is_live()
        && unrelayed.is_none()
        && let Some(report) = reporter.earlier_full_answer()
    {
        return reporter.keep(&Report { relayed: earlier.relayed, ..report }).await;
    }
    let last_attempt = unrelayed.into_iter().chain(earlier.relayed).map(|number| number.attempt).max();
    let mut sources = Sources::start(&query, &member);
    let mut pager = Pager::new(query, last_attempt.map_or(0, |attempt| attempt.saturating_add(1)));
    let mut report = Report::default();
    let mut reported_results = Vec::new();
    let changed = reporter.changed.clone();
    loop {
        let relayed = reporter.stored().status.relayed;
        if report.page.as_ref().is_some_and(|page| Some(page.number) == relayed) {
            report.page = None;
            report.relayed = relayed;
        }
        if report.page.is_none() && pager.next_page_at().is_some_and(|due| due <= Instant::now()) {
            report.page = pager.cut_page().await;
        }
        if pager.complete && pager.results != reported_results {
            reported_results.clone_from(&pager.results);
            let answer = Answer { results: reported_results.iter().flatten().cloned().collect() };
            let packed = Report::pack(answer, pager.query.spec.max_bytes).await;
            report.answer = packed.answer;
            report.failure = packed.failure;
        }
        // The hub may have taken the page since the top of the loop, and must not be given it again.
        if reporter.stored().status.relayed != relayed {
            continue;
        }
        let has_begun = report.page.is_some() || report.relayed.is_some();
        if has_begun && let Some(status) = reporter.changed_status(&report) {
            reporter.write(&status).await;
            continue;
        }
        let next_page_at = if report.page.is_none() { pager.next_page_at() } else { None };
        tokio::select! {
            Some((index, update)) = sources.next(), if pager.stream.len() < 2 * PLAIN_BYTES => {
                if !pager.apply(index, update).await {
                    sources.stop(index);
                }
            }
            () = changed.notified() => {}
            () = sleep_until(next_page_at) => {}
        }
    }
}

/// Turns the updates of all resources into one stream, and cuts that into pages.
struct Pager {
    query: Arc<CompiledQuery>,
    encoders: Vec<Option<Encoder>>,
    /// What each resource came to when its list ended.
    results: Vec<Option<ResourceAnswer>>,
    /// What is not in a page yet.
    stream: Vec<u8>,
    next: PageNumber,
    /// The page that completes the lists has been made.
    complete: bool,
    last_page: Instant,
}

impl Pager {
    fn new(query: Arc<CompiledQuery>, attempt: u32) -> Self {
        Self {
            encoders: query.resources.iter().map(|_| None).collect(),
            results: vec![None; query.resources.len()],
            query,
            stream: Vec::new(),
            next: PageNumber { attempt, index: 0 },
            complete: false,
            last_page: Instant::now(),
        }
    }

    /// Says whether the resource's source should go on.
    async fn apply(&mut self, index: usize, update: Update) -> bool {
        match update {
            Update::Began(format) => {
                self.begin(index, format);
                true
            }
            Update::Changed(changes) => {
                let Some(encoder) = self.encoders[index].take() else { return true };
                match in_slices(encoder, changes, Encoder::add).await {
                    Ok(mut encoder) => {
                        self.stream.append(&mut encoder.lines);
                        self.encoders[index] = Some(encoder);
                        true
                    }
                    Err(failure) => {
                        self.fail(index, failure);
                        false
                    }
                }
            }
            Update::Current => {
                let Some(encoder) = &mut self.encoders[index] else { return true };
                encoder.evaluator.finish_list();
                self.results[index] = Some(ResourceAnswer::of(encoder.found.clone()));
                self.query.is_live()
            }
            Update::Absent => {
                self.results[index] = Some(ResourceAnswer::default());
                self.query.is_live()
            }
            Update::Failed(failure) => {
                self.fail(index, failure);
                self.query.is_live()
            }
        }
    }

    fn begin(&mut self, index: usize, format: Arc<ListFormat>) {
        let listing = Listing {
            group: format.kind.group.to_string(),
            kind: format.kind.kind.to_string(),
            namespaced: format.kind.namespaced,
            headings: format.headings.clone(),
        };
        Record::Begin { resource: index, listing }.append_to(&mut self.stream);
        self.encoders[index] = Some(Encoder {
            query: self.query.clone(),
            index,
            format,
            evaluator: Evaluator::new(Utc::now()),
            found: Found::default(),
            lines: Vec::new(),
        });
        if !self.complete {
            self.results[index] = None;
        }
    }

    fn fail(&mut self, index: usize, failure: Failure) {
        self.encoders[index] = None;
        if !self.complete {
            Record::Void { resource: index }.append_to(&mut self.stream);
        }
        self.results[index] = Some(ResourceAnswer::failed(failure));
    }

    fn is_listed(&self) -> bool {
        self.results.iter().all(Option::is_some)
    }

    fn next_page_at(&self) -> Option<Instant> {
        if self.stream.len() >= PLAIN_BYTES || (!self.complete && self.is_listed()) {
            Some(self.last_page)
        } else if !self.complete {
            // While a list is under way, even an empty page tells the reader that the member is at work.
            Some(self.last_page + MIN_WRITE_INTERVAL)
        } else if !self.stream.is_empty() {
            Some(self.last_page + CHANGE_PAUSE)
        } else {
            None
        }
    }

    async fn cut_page(&mut self) -> Option<Page> {
        let max_bytes = self.query.spec.max_bytes as usize;
        let start = self.stream[..self.stream.len().min(PLAIN_BYTES)].to_vec();
        let PageData { data, taken } = worker::run(move || pages::cut(&start, max_bytes)).await.ok()?;
        self.stream.drain(..taken);
        let complete = !self.complete && self.is_listed() && self.stream.is_empty();
        let page = Page { number: self.next, complete, data };
        self.next.index += 1;
        self.complete |= complete;
        self.last_page = Instant::now();
        Some(page)
    }
}

/// Encodes the matching objects of one list as lines of the stream.
struct Encoder {
    query: Arc<CompiledQuery>,
    index: usize,
    format: Arc<ListFormat>,
    evaluator: Evaluator,
    found: Found,
    lines: Vec<u8>,
}

impl Encoder {
    /// A deleted object is sent as it last was, which is what kubectl prints too.
    fn add(&mut self, Change { item, .. }: Change) -> Result<(), Failure> {
        let decoded = match DecodedObject::decode(&item, &self.format) {
            Ok(decoded) => decoded,
            Err(error) => {
                self.count_error(&item.key, &error);
                return Ok(());
            }
        };
        let resource = &self.query.resources[self.index];
        let evaluated = self.evaluator.evaluate(resource, &self.query.cluster, &item.key, &decoded)?;
        if let Some(error) = &evaluated.error {
            self.count_error(&item.key, error);
        }
        if !evaluated.rows.is_empty() {
            self.append(item.key, decoded);
        }
        Ok(())
    }

    fn count_error(&mut self, key: &Key, error: &str) {
        self.found.errors += 1;
        self.found.first_error.get_or_insert_with(|| format!("{key}: {error}"));
    }

    fn append(&mut self, key: Key, DecodedObject { cells, object }: DecodedObject) {
        self.found.total += 1;
        let paths = &self.query.resources[self.index].paths;
        let found = paths.iter().map(|path| path.find(&object).into_iter().cloned().collect()).collect();
        let wants_objects = self.query.spec.pages.as_ref().is_some_and(|pages| pages.objects);
        let whole = if wants_objects { to_raw_value(&object).ok() } else { None };
        let object = Object { resource: self.index, namespace: key.namespace, name: key.name, cells, found, whole };
        Record::Object(object).append_to(&mut self.lines);
    }
}
