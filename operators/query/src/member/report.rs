//! Writes a MemberQuery's status, when it differs from what the hub has.

use std::{sync::Arc, time::Duration};

use chrono::Utc;
use pennant_api::{
    Reason,
    condition::{self, READY},
    query::{MAX_PACKED_BYTES, MemberQueryStatus, Page, PageNumber},
};
use pennant_runtime::{Cache, Cluster, Conditions, Key, Outcome, StatusWriter, Subject, backoff, kinds};
use tokio::sync::Notify;

use super::stored::StoredMemberQuery;
use crate::{
    answer::{Answer, Failure},
    worker,
    write_limit::MIN_WRITE_INTERVAL,
};

const LONGEST_BACKOFF: Duration = Duration::from_secs(10);

/// What the agent has to say.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub answer: Option<String>,
    /// The first failure in the answer.
    pub failure: Option<Failure>,
    /// Why the answer is not current.
    pub behind: Option<String>,
    pub page: Option<Page>,
    pub relayed: Option<PageNumber>,
    /// Why this agent cannot answer at all.
    pub too_old: Option<String>,
}

impl Report {
    pub async fn pack(answer: Answer, max_bytes: u32) -> Self {
        let failure = answer.results.iter().find_map(|result| result.failure.clone());
        let max_bytes = (max_bytes as usize).min(MAX_PACKED_BYTES);
        let answer = worker::run(move || answer.pack(max_bytes)).await.ok();
        Self { answer, failure, ..Self::default() }
    }

    pub fn behind(self, cause: &str) -> Self {
        Self { behind: Some(cause.into()), ..self }
    }

    fn outcome(&self) -> Outcome {
        if let Some(cause) = &self.too_old {
            Outcome::stalled(Reason::AgentTooOld, cause)
        } else if let Some(cause) = &self.behind {
            Outcome::reconciling(Reason::Pending, cause)
        } else if self.answer.is_none() {
            Outcome::reconciling(Reason::Pending, "the member is sending its pages")
        } else if let Some(failure) = &self.failure {
            Outcome::waiting(Reason::Failed, &failure.message)
        } else {
            Outcome::ready(Reason::Answered, "the answer is current")
        }
    }
}

/// Reports on one revision of one MemberQuery.
pub struct Reporter {
    hub: Cluster,
    cache: Cache<StoredMemberQuery>,
    key: Key,
    /// The MemberQuery as it was when the task started.
    initial: Arc<StoredMemberQuery>,
    failures: u32,
    /// Signalled when the MemberQuery changes on the hub.
    pub changed: Arc<Notify>,
}

impl Reporter {
    pub fn new(hub: &Cluster, cache: &Cache<StoredMemberQuery>, key: &Key, stored: &Arc<StoredMemberQuery>) -> Self {
        Self {
            hub: hub.clone(),
            cache: cache.clone(),
            key: key.clone(),
            initial: stored.clone(),
            failures: 0,
            changed: Arc::default(),
        }
    }

    /// The MemberQuery as the hub has it now.
    pub fn stored(&self) -> Arc<StoredMemberQuery> {
        match self.cache.get(&self.key) {
            Some(stored) if stored.uid == self.initial.uid && stored.revision == self.initial.revision => stored,
            _ => self.initial.clone(),
        }
    }

    /// What an earlier run of the agent answered to this revision.
    pub fn earlier_answer(&self) -> Option<Report> {
        let StoredMemberQuery { status, revision, .. } = &*self.initial;
        if status.answer.is_none() || status.revision.as_ref() != Some(revision) {
            return None;
        }
        Some(Report { answer: status.answer.clone(), ..Report::default() })
    }

    /// [`Self::earlier_answer`], if nothing in it had failed or was behind.
    pub fn earlier_full_answer(&self) -> Option<Report> {
        if condition::is_true(&self.initial.status.conditions, READY) { self.earlier_answer() } else { None }
    }

    /// The status for `report`, unless the hub has it already.
    pub fn changed_status(&self, report: &Report) -> Option<MemberQueryStatus> {
        let stored = self.stored();
        let mut conditions = Conditions::new(&stored.status.conditions, stored.generation, Utc::now());
        let status = MemberQueryStatus {
            observed_generation: stored.generation,
            conditions: conditions.summarize(&report.outcome()),
            revision: Some(stored.revision.clone()),
            answer: report.answer.clone(),
            behind: report.behind.clone(),
            page: report.page.clone(),
            relayed: report.relayed,
        };
        if status == stored.status { None } else { Some(status) }
    }

    /// Gives the size of the object as the hub stored it. After a failure it waits out the back-off, and gives nothing.
    pub async fn write(&mut self, status: &MemberQueryStatus) -> Option<usize> {
        let subject = Subject { kind: &kinds::MEMBER_QUERY, key: &self.key, uid: &self.initial.uid };
        let writer = StatusWriter { cluster: &self.hub, cache: &self.cache, subject };
        match writer.write_without_event(status).await {
            Ok(Some(written)) => {
                self.failures = 0;
                return Some(written.json.len());
            }
            Ok(None) => {}
            Err(error) => tracing::warn!(%error, "cannot write a query's answer; trying again"),
        }
        self.failures = self.failures.saturating_add(1);
        tokio::time::sleep(backoff::after(self.failures, LONGEST_BACKOFF)).await;
        None
    }

    /// Keeps the status at `report` for as long as this revision stands.
    pub async fn keep(&mut self, report: &Report) {
        loop {
            let Some(status) = self.changed_status(report) else {
                self.changed.notified().await;
                continue;
            };
            if self.write(&status).await.is_some() {
                tokio::time::sleep(MIN_WRITE_INTERVAL).await;
            }
        }
    }

    pub async fn keep_too_old(&mut self, cause: &str) {
        let version = env!("CARGO_PKG_VERSION");
        let message = format!("the agent, version {version}, cannot read this query: {cause}; upgrade the agent");
        self.keep(&Report { too_old: Some(message), ..Report::default() }).await;
    }
}
