//! A placement's revisions in order, and whether the newest is rolled back.
//!
//! Each pass reads this from the status, moves it on and writes it back, so a restart changes nothing.

#[cfg(test)]
mod tests;

use chrono::{DateTime, SubsecRound, Utc};
use pennant_api::placement::{HistoryEntry, PlacementStatus, RevisionOutcome, Rollback, RollbackRequest};
use pennant_runtime::text;

use crate::clock::Millis;

const DEFAULT_LIMIT: u32 = 10;
const MESSAGE_BYTES: usize = 400;
const BY_HAND: &str = "it was rolled back by hand";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    /// Newest first.
    pub entries: Vec<HistoryEntry>,
    /// Always from the newest.
    pub rollback: Option<Rollback>,
    /// Why the annotation that asks for a rollback has no effect.
    pub refusal: Option<String>,
}

/// What the user asks for through the placement's annotations.
#[derive(Clone, Copy, Default)]
pub struct Requests<'a> {
    pub rollback: Option<&'a str>,
    pub retry: Option<&'a str>,
}

/// How the rollout of the newest revision stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    RollingOut,
    Complete,
    Failed { cause: String, may_roll_back: bool },
}

impl History {
    pub fn of(status: &PlacementStatus) -> Self {
        let newest = status.history.first().map(|entry| entry.number);
        let rollback = status.rollback.clone().filter(|rollback| Some(rollback.from) == newest);
        Self { entries: status.history.clone(), rollback, refusal: None }
    }

    pub fn newest(&self) -> Option<&HistoryEntry> {
        self.entries.first()
    }

    pub fn newest_started_at(&self) -> Millis {
        self.newest().map_or(0, |newest| newest.started_at.timestamp_millis())
    }

    pub fn get(&self, number: u32) -> Option<&HistoryEntry> {
        self.entries.iter().find(|entry| entry.number == number)
    }

    /// What the clusters return to.
    pub fn target(&self) -> Option<&HistoryEntry> {
        self.get(self.rollback.as_ref()?.to)
    }

    /// The last complete revision, while the newest is not complete itself.
    pub fn fallback(&self) -> Option<&HistoryEntry> {
        let complete = self.entries.iter().position(|entry| entry.outcome == RevisionOutcome::Complete)?;
        if complete == 0 { None } else { self.entries.get(complete) }
    }

    /// Whether this is the content that is rolled back, so that applying it does not end the rollback.
    pub fn is_rolled_back(&self, fingerprint: &str) -> bool {
        self.rollback.is_some() && self.newest().is_some_and(|newest| newest.fingerprint == fingerprint)
    }

    /// Gives a revision a number, unless it is the newest already, or is that one with other Secrets and rolled back.
    pub fn take_up(
        &mut self,
        revision: &str,
        fingerprint: impl FnOnce() -> String,
        asked: Requests,
        now: DateTime<Utc>,
    ) {
        if self.newest().is_some_and(|newest| newest.revision == revision) {
            return;
        }
        let fingerprint = fingerprint();
        let is_rolled_back = self.is_rolled_back(&fingerprint);
        match self.entries.first_mut() {
            Some(newest) if is_rolled_back => newest.revision = revision.into(),
            _ => self.open(revision, fingerprint, asked, now),
        }
    }

    /// Ends a rollback on a retry, and begins one that the annotation asks for.
    pub fn follow(&mut self, asked: Requests, now: DateTime<Utc>) {
        let is_retried = |rollback: &Rollback| asked.retry.is_some() && asked.retry != rollback.retry.as_deref();
        if let Some(failed) = self.newest().filter(|_| self.rollback.as_ref().is_some_and(is_retried)).cloned() {
            self.open(&failed.revision, failed.fingerprint, asked, now);
        }
        match self.requested_target(asked) {
            Ok(Some(to)) if self.target().is_none_or(|target| target.number != to) => {
                self.roll_back_by_hand(to, asked, now)
            }
            Ok(_) => {}
            Err(refusal) => self.refusal = Some(refusal),
        }
    }

    /// Notes how the newest revision fares. One that was complete stays so, whatever befalls a cluster later.
    pub fn observe(&mut self, progress: &Progress) {
        let Some(newest) = self.entries.first_mut() else { return };
        if self.rollback.is_some() || newest.outcome == RevisionOutcome::Complete {
            return;
        }
        match progress {
            Progress::RollingOut => (newest.outcome, newest.message) = (RevisionOutcome::RollingOut, None),
            Progress::Complete => (newest.outcome, newest.message) = (RevisionOutcome::Complete, None),
            Progress::Failed { cause, .. } => fail(newest, cause),
        }
    }

    /// Where a failure of the newest revision can be rolled back to. Secrets from the hub never go back.
    pub fn way_back(&self) -> Option<&HistoryEntry> {
        let newest = self.newest().filter(|_| self.rollback.is_none())?;
        self.fallback().filter(|complete| complete.content.is_some() && complete.fingerprint != newest.fingerprint)
    }

    pub fn roll_back(&mut self, to: u32, cause: &str, asked: Requests, now: DateTime<Utc>) {
        let Some(newest) = self.entries.first_mut() else { return };
        newest.message = None;
        fail(newest, cause);
        self.rollback = Some(Rollback {
            from: newest.number,
            to,
            cause: text::bounded(cause, MESSAGE_BYTES),
            started_at: now.trunc_subsecs(0),
            retry: asked.retry.map(str::to_owned),
        });
    }

    /// Drops the oldest entries, but never the last complete one, nor the one that the clusters return to.
    pub fn trim(&mut self, limit: Option<u32>) {
        let spared = [self.fallback(), self.target()].map(|entry| entry.map(|entry| entry.number));
        let mut room = limit.unwrap_or(DEFAULT_LIMIT).max(1);
        self.entries.retain(|entry| {
            let has_room = room > 0;
            room = room.saturating_sub(1);
            has_room || spared.contains(&Some(entry.number))
        });
    }

    fn open(&mut self, revision: &str, fingerprint: String, asked: Requests, now: DateTime<Utc>) {
        let mut number = 1;
        if let Some(newest) = self.entries.first_mut() {
            number = newest.number.saturating_add(1);
            if newest.outcome == RevisionOutcome::RollingOut {
                newest.outcome = RevisionOutcome::Superseded;
            }
        }
        // Left in Git, such a value would meet the numbers of a hub that was rebuilt.
        let is_early = |text: &&str| text.parse().is_ok_and(|request: RollbackRequest| request.from == number);
        let entry = HistoryEntry {
            number,
            revision: revision.into(),
            fingerprint,
            started_at: now.trunc_subsecs(3),
            outcome: RevisionOutcome::RollingOut,
            message: None,
            ignored_rollback: asked.rollback.filter(is_early).map(str::to_owned),
            content: None,
            archives: Vec::new(),
        };
        self.entries.insert(0, entry);
        self.rollback = None;
    }

    fn requested_target(&mut self, asked: Requests) -> Result<Option<u32>, String> {
        let Some(newest) = self.entries.first_mut() else { return Ok(None) };
        newest.ignored_rollback.take_if(|ignored| asked.rollback != Some(ignored.as_str()));
        let Some(text) = asked.rollback.filter(|_| newest.ignored_rollback.is_none()) else { return Ok(None) };
        let RollbackRequest { from, to } = text.parse()?;
        if from != newest.number {
            return Ok(None);
        }
        match self.get(to) {
            Some(_) if to == from => Err(format!("revision {to} is the one that would be undone")),
            Some(target) if target.content.is_some() => Ok(Some(to)),
            Some(_) => Err(format!("the content of revision {to} is not kept")),
            None => Err(format!("there is no revision {to} in the history")),
        }
    }

    /// The revisions in between are undone too, so a later failure does not return to one of them. Those that only an
    /// earlier target of this rollback had undone are complete again.
    fn roll_back_by_hand(&mut self, to: u32, asked: Requests, now: DateTime<Utc>) {
        let Some((newest, earlier)) = self.entries.split_first_mut() else { return };
        let cause = newest.message.clone().unwrap_or_else(|| BY_HAND.into());
        let undone = format!("it was undone by the rollback of revision {}", newest.number);
        for entry in earlier {
            if entry.number > to && entry.outcome == RevisionOutcome::Complete {
                fail(entry, &undone);
            } else if entry.number <= to && entry.message.as_ref() == Some(&undone) {
                (entry.outcome, entry.message) = (RevisionOutcome::Complete, None);
            }
        }
        self.roll_back(to, &cause, asked, now);
    }
}

/// The first cause stands, so that a message which keeps changing on a member costs no writes.
fn fail(entry: &mut HistoryEntry, cause: &str) {
    entry.outcome = RevisionOutcome::Failed;
    entry.message.get_or_insert_with(|| text::bounded(cause, MESSAGE_BYTES));
}
