//! Keeps a MemberQuery's answer up to date with the member's objects, as fast as the write budget allows.

use std::{
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::Utc;
use pennant_api::query::MemberQueryStatus;
use pennant_runtime::{Cluster, Pacer};

use super::{
    compiled_query::CompiledQuery,
    evaluate::in_slices,
    list::Update,
    report::{Report, Reporter},
    resource_state::ResourceState,
    rows::Rows,
    source::{Sources, sleep_until},
};
use crate::{
    answer::{Answer, Cause, ResourceAnswer},
    write_limit::{Due, MIN_WRITE_INTERVAL, THROTTLED, WriteLimiter},
};

/// How long the answer of an earlier run of the agent passes for current while this run is still listing.
const EARLIER_ANSWER_LIFE: Duration = Duration::from_secs(10);
/// How long a resource that was too much for the agent waits before it is read again.
const OVERLOAD_BACKOFF: Duration = Duration::from_secs(60);
const RESTARTED: &str = "the agent has restarted, and is reading the objects again";

pub async fn answer(mut reporter: Reporter, query: Arc<CompiledQuery>, member: Cluster) {
    if !query.is_live()
        && let Some(report) = reporter.earlier_full_answer()
    {
        return reporter.keep(&report).await;
    }
    let mut sources = Sources::start(&query, &member);
    let mut answer = LiveAnswer::new(query);
    let mut limiter = WriteLimiter::default();
    let mut retries = Vec::<Retry>::new();
    let changed = reporter.changed.clone();
    loop {
        let now = Instant::now();
        let stored = reporter.stored();
        let due = limiter.due(now, stored.status.behind.is_some());
        let mut alarm = Alarm(retries.first().map(|retry| retry.at));

        answer.refresh_report(due, now, &mut alarm).await;
        if let Some(report) = answer.report_or_earlier(&reporter, now, &mut alarm)
            && let Some(status) = status_to_write(&reporter, report, due, now, &mut alarm)
        {
            let share = stored.spec.as_ref().map_or(1, |spec| spec.bytes_per_second);
            if let Some(bytes) = reporter.write(&status).await {
                limiter.record(Instant::now(), bytes, share.into());
            }
            continue;
        }

        tokio::select! {
            Some((index, update)) = sources.next() => match answer.apply(index, update).await {
                Flow::Continue => {}
                Flow::Done => sources.stop(index),
                Flow::Overloaded => {
                    sources.stop(index);
                    retries.push(Retry { index, at: Instant::now() + OVERLOAD_BACKOFF });
                }
            },
            () = changed.notified() => {}
            () = sleep_until(alarm.0) => {}
        }
        for retry in retries.extract_if(.., |retry| retry.at <= Instant::now()) {
            sources.restart(retry.index);
        }
    }
}

/// `None` if the hub has this report already, or the write is not due.
fn status_to_write(
    reporter: &Reporter,
    report: Report,
    due: Due,
    now: Instant,
    alarm: &mut Alarm,
) -> Option<MemberQueryStatus> {
    let status = reporter.changed_status(&report)?;
    match due {
        Due::Now => Some(status),
        Due::NowAndThenBehind => reporter.changed_status(&report.behind(THROTTLED)),
        Due::In(wait) => {
            alarm.no_later_than(now + wait);
            None
        }
    }
}

/// When the loop wakes up, if nothing happens before.
struct Alarm(Option<Instant>);

impl Alarm {
    fn no_later_than(&mut self, time: Instant) {
        self.0 = Some(self.0.map_or(time, |set| set.min(time)));
    }
}

/// When to read a resource again.
struct Retry {
    index: usize,
    at: Instant,
}

/// What is to become of a resource's source.
enum Flow {
    Continue,
    Done,
    Overloaded,
}

struct LiveAnswer {
    query: Arc<CompiledQuery>,
    resources: Vec<ResourceState>,
    /// Whether a result has changed since `report` was made.
    outdated: bool,
    report: Option<Report>,
    /// Changes that leave the answer as it is start no pause between writes, so making reports has its own.
    report_pacer: Pacer,
    earlier_answer_expires: Instant,
}

impl LiveAnswer {
    fn new(query: Arc<CompiledQuery>) -> Self {
        Self {
            resources: query.resources.iter().map(|_| ResourceState::default()).collect(),
            query,
            outdated: false,
            report: None,
            report_pacer: Pacer::default(),
            earlier_answer_expires: Instant::now() + EARLIER_ANSWER_LIFE,
        }
    }

    async fn apply(&mut self, index: usize, update: Update) -> Flow {
        let resource = &mut self.resources[index];
        let when_listed = if self.query.is_live() { Flow::Continue } else { Flow::Done };
        match update {
            Update::Began(format) => {
                // Changes that were still waiting for their turn must not be lost with the old rows.
                self.outdated |= resource.refresh_result().await;
                resource.rows = Some(Rows::new(&self.query, index, format, Utc::now()));
                resource.is_listed = false;
                Flow::Continue
            }
            Update::Changed(changes) => {
                let Some(rows) = resource.rows.take() else { return Flow::Continue };
                match in_slices(rows, changes, Rows::apply).await {
                    Ok(rows) => {
                        resource.rows = Some(rows);
                        Flow::Continue
                    }
                    Err(failure) => {
                        self.outdated |= resource.end_with(ResourceAnswer::failed(failure));
                        Flow::Overloaded
                    }
                }
            }
            Update::Current => {
                if let Some(rows) = &mut resource.rows {
                    rows.evaluator.finish_list();
                }
                resource.is_listed = true;
                self.outdated |= resource.refresh_result().await;
                if !self.query.is_live() {
                    resource.rows = None;
                }
                when_listed
            }
            Update::Absent => {
                self.outdated |= resource.end_with(ResourceAnswer::default());
                when_listed
            }
            Update::Failed(failure) => {
                // What cannot be read just now stays, as stale. What may no longer be read is withdrawn.
                let found = match &resource.result {
                    Some(last) if failure.cause == Cause::Error => last.found.clone(),
                    _ => None,
                };
                self.outdated |= resource.end_with(ResourceAnswer { found, failure: Some(failure) });
                Flow::Continue
            }
        }
    }

    fn needs_report(&self) -> bool {
        self.resources.iter().all(|resource| resource.result.is_some())
            && (self.outdated || self.resources.iter().any(ResourceState::has_changed))
    }

    /// Makes a new report, if one is needed and could be written now.
    async fn refresh_report(&mut self, due: Due, now: Instant, alarm: &mut Alarm) {
        if !self.needs_report() {
            return;
        }
        let wait = match due {
            Due::In(wait) => wait,
            Due::Now | Due::NowAndThenBehind => self.report_pacer.wait(now),
        };
        if !wait.is_zero() {
            return alarm.no_later_than(now + wait);
        }
        for resource in &mut self.resources {
            self.outdated |= resource.refresh_result().await;
        }
        if mem::take(&mut self.outdated) {
            let results = self.resources.iter().filter_map(|resource| resource.result.clone()).collect();
            self.report = Some(Report::pack(Answer { results }, self.query.spec.max_bytes).await);
        }
        self.report_pacer.record(Instant::now(), (now.elapsed() * 4).min(MIN_WRITE_INTERVAL));
    }

    /// Until this run has a report, an earlier run's answer is first left alone, and then marked as behind.
    fn report_or_earlier(&self, reporter: &Reporter, now: Instant, alarm: &mut Alarm) -> Option<Report> {
        if self.report.is_some() {
            return self.report.clone();
        }
        let earlier = reporter.earlier_answer()?;
        if now < self.earlier_answer_expires {
            alarm.no_later_than(self.earlier_answer_expires);
            return None;
        }
        Some(earlier.behind(RESTARTED))
    }
}
