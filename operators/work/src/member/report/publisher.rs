//! Writes reports to the hub. It has its own queue, so that a hub that does not answer never delays a repair.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use chrono::Utc;
use pennant_api::{
    Reason, condition, metric,
    work::{APPLIED, WorkStatus},
};
use pennant_runtime::{
    KeyedState, Next, Queue, Result, StatusWriter, Subject,
    kinds::WORK,
    metrics::{self, Histogram, exponential_buckets},
    status::Transition,
};

use super::status::Report;
use crate::member::{agent::Agent, model::work::Work};

/// Progress that changes no overall condition is gathered for this long.
const GATHER: Duration = Duration::from_secs(2);

static DELIVERY: LazyLock<Histogram> =
    LazyLock::new(|| metrics::serve(&metric::WORK_DELIVERY, Histogram::new(exponential_buckets(0.005, 2.0, 16))));

pub fn register_metrics() {
    LazyLock::force(&DELIVERY);
}

pub struct Publisher {
    agent: Arc<Agent>,
    pub queue: Queue<String>,
    unsent: KeyedState<String, Arc<Report>>,
}

impl Publisher {
    pub fn new(agent: Arc<Agent>) -> Self {
        Self { agent, queue: Queue::default(), unsent: KeyedState::default() }
    }

    pub fn send(&self, name: &str, report: Report, has_new_headline: bool) {
        self.unsent.insert(name.into(), Arc::new(report));
        if has_new_headline { self.queue.add(name.into()) } else { self.queue.add_after(name.into(), GATHER) }
    }

    pub async fn publish(self: Arc<Self>, name: String) -> Result<Next> {
        let Some(report) = self.unsent.get(&name) else { return Ok(Next::AwaitChange) };
        if let Some(work) = self.agent.work(&name).filter(|work| report.is_about(work)) {
            self.write(&work, &report).await?;
        }
        self.unsent.with(|unsent| {
            if unsent.get(&name).is_some_and(|latest| Arc::ptr_eq(latest, &report)) {
                unsent.remove(&name);
            }
        });
        Ok(Next::AwaitChange)
    }

    async fn write(&self, work: &Work, report: &Report) -> Result<()> {
        let before: WorkStatus =
            work.status.as_ref().and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default();
        let Some(after) = report.changed_status(&before, Utc::now()) else { return Ok(()) };
        let subject = Subject { kind: &WORK, key: &self.agent.work_key(&work.name), uid: &work.uid };
        let writer = StatusWriter { cluster: &self.agent.hub, cache: &self.agent.works, subject };
        let written = writer.write(&after, Transition { before: &before.conditions, after: &after.conditions }).await?;
        if written.is_some() && completes_delivery(work.generation, &before, &after) {
            DELIVERY.observe(work.spec.first_seen.elapsed().as_secs_f64());
        }
        Ok(())
    }
}

fn completes_delivery(generation: i64, before: &WorkStatus, after: &WorkStatus) -> bool {
    let is_delivered = |status: &WorkStatus| {
        status.observed_generation == generation && condition::is_true(&status.conditions, APPLIED)
    };
    let applied_before = condition::find(&before.conditions, APPLIED);
    let had_drifted = applied_before.is_some_and(|applied| applied.has_reason(Reason::Drifted));
    is_delivered(after) && !is_delivered(before) && !had_drifted
}
