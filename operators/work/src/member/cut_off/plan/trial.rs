//! Decides when the hub is tried, and whether a change has passed its trial or is undone.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::{DateTime, Utc};
use pennant_runtime::Digest;

use super::standing::Standing;
use crate::member::{cut_off::record::Record, model::work::Work};

/// How long after the last write a workload that does not become available may still be what cuts the agent off.
const LONGEST_ROLLOUT: Duration = Duration::from_secs(3600);

/// The times of a trial, which follow from `undoIfCutOff`.
pub struct Pace {
    limit: Duration,
    /// How long a change is given to take effect, before reaching the hub proves anything.
    settling: Duration,
    between_probes: Duration,
    pub deadline: Duration,
    /// How long this process must have failed itself. After a restart, its first probes come before its credential.
    patience: Duration,
}

impl Pace {
    pub fn of(record: &Record) -> Self {
        let limit = record.limit.as_ref().map_or(Duration::MAX, pennant_api::Duration::get);
        let seconds = Duration::from_secs;
        Self {
            limit,
            settling: (limit / 2).min(seconds(10)),
            between_probes: (limit / 10).clamp(Duration::from_millis(500), seconds(10)),
            deadline: (limit / 3).clamp(seconds(3), seconds(10)),
            patience: limit.min(seconds(20)),
        }
    }
}

/// How far all the group's Works have got.
#[derive(Clone, Copy, Debug)]
pub struct Situation {
    pub inventory: Digest,
    /// Each has had a pass, so the inventory has all that was written.
    pub is_known: bool,
    pub is_available: bool,
    pub is_done: bool,
}

impl Situation {
    pub fn new(inventory: Digest, parts: &[Arc<Work>], standing: impl Fn(&str) -> Option<Arc<Standing>>) -> Self {
        let staying: Vec<_> = parts.iter().map(|part| &**part).filter(|part| part.stays()).collect();
        let standings = staying.iter().map(|part| standing(&part.name).filter(|standing| standing.is_about(part)));
        let standings = standings.collect::<Option<Vec<_>>>().unwrap_or_default();
        let is_known = !standings.is_empty();
        let is_whole = staying.split_first().is_some_and(|(first, others)| first.has_all_parts(others));
        Self {
            inventory,
            is_known,
            is_available: is_known && standings.iter().all(|standing| standing.is_available),
            is_done: is_known && is_whole && staying.len() == parts.len() && standings.iter().all(|it| it.is_done),
        }
    }
}

/// What this process has seen of a trial.
pub struct Clocks {
    inventory: Option<Digest>,
    written: Instant,
    available_since: Option<Instant>,
    probed: Instant,
    /// When the first of the probes that have failed in a row ended, and why.
    failing: Option<(Instant, String)>,
}

impl Clocks {
    pub fn new(now: Instant) -> Self {
        Self { inventory: None, written: now, available_since: None, probed: now, failing: None }
    }

    pub fn observe(&mut self, situation: &Situation, now: Instant) {
        if self.inventory.replace(situation.inventory) != Some(situation.inventory) {
            self.written = now;
            self.available_since = None;
        }
        self.available_since = situation.is_available.then(|| self.available_since.unwrap_or(now));
    }

    pub fn failure(&self) -> Option<&str> {
        self.failing.as_ref().map(|(_, cause)| cause.as_str())
    }
}

/// One try at reaching the hub over a new connection.
pub struct Probe {
    pub sent: Instant,
    pub sent_at: DateTime<Utc>,
    pub ended: Instant,
    pub failure: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    /// Until a pass writes something.
    Rest,
    WaitUntil(Instant),
    Probe,
    Close,
}

/// Whether what the change has written so far, if anything, is known not to cut the agent off.
fn is_harmless(record: &Record, situation: &Situation) -> bool {
    record.trial.as_ref().is_none_or(|trial| {
        trial.proven == Some(situation.inventory)
            || (situation.is_known && trial.before.inventory == situation.inventory)
    })
}

/// Whether the Works are not `Available`, even if their objects are.
pub fn withholds(record: &Record, situation: &Situation) -> bool {
    let Some(trial) = record.trial.as_ref().filter(|trial| trial.before.inventory != situation.inventory) else {
        return false;
    };
    // The part that is not available has a better cause to show, and is held back itself once it is.
    let awaits_other_part = !situation.is_available && trial.reached == Some(situation.inventory);
    !is_harmless(record, situation) && !awaits_other_part
}

pub fn next(record: &Record, clocks: &Clocks, situation: &Situation, now: Instant) -> Step {
    if is_harmless(record, situation) {
        return if situation.is_done { Step::Close } else { Step::Rest };
    }
    let pace = Pace::of(record);
    let settled = clocks.available_since.unwrap_or(clocks.written) + pace.settling;
    let routine = clocks.probed + pace.between_probes;
    let due = if settled > clocks.probed { settled.min(routine) } else { routine };
    if due <= now { Step::Probe } else { Step::WaitUntil(due) }
}

pub fn after_probe(record: &Record, clocks: &mut Clocks, situation: &Situation, probe: &Probe) -> Record {
    let pace = Pace::of(record);
    let is_harmless = is_harmless(record, situation);
    let mut record = record.clone();
    clocks.probed = probe.sent;
    let Some(trial) = &mut record.trial else { return record };

    if let Some(cause) = probe.failure.as_ref().filter(|_| !is_harmless) {
        let (failing_since, _) = clocks.failing.get_or_insert_with(|| (probe.ended, cause.clone()));
        let earlier = (probe.sent_at - *trial.unreached_since.get_or_insert(probe.sent_at)).to_std();
        let unreached = earlier.unwrap_or_default() + (probe.ended - probe.sent);
        trial.is_undone =
            unreached >= pace.limit && probe.ended > *failing_since && probe.ended >= *failing_since + pace.patience;
        return record;
    }
    clocks.failing = None;
    trial.unreached_since = None;
    let has_settled = |since: Instant| probe.failure.is_none() && probe.sent >= since + pace.settling;
    if has_settled(clocks.written) {
        trial.reached = Some(situation.inventory);
        if clocks.available_since.is_some_and(has_settled) || probe.sent >= clocks.written + LONGEST_ROLLOUT {
            trial.proven = trial.reached;
        }
    }
    record
}
