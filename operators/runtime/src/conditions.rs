//! Builds a status's conditions by the rules of kstatus, which Helm and Flux go by.

use chrono::{DateTime, SubsecRound, Utc};
use pennant_api::{
    Condition, Reason, Truth,
    condition::{self, READY, RECONCILING, STALLED},
};

pub use crate::outcome::Verdict;
use crate::{Outcome, text};

/// The most bytes in a message.
pub const MESSAGE_LIMIT: usize = 2048;

/// The conditions of one status. One whose status is unchanged keeps its transition time, so an unchanged state gives
/// an equal list.
pub struct Conditions<'a> {
    previous: &'a [Condition],
    generation: i64,
    now: DateTime<Utc>,
    built: Vec<Condition>,
}

impl<'a> Conditions<'a> {
    pub fn new(previous: &'a [Condition], generation: i64, now: DateTime<Utc>) -> Self {
        Self { previous, generation, now: now.trunc_subsecs(0), built: Vec::new() }
    }

    pub fn set(&mut self, type_: &str, status: impl Into<Truth>, reason: &str, message: impl AsRef<str>) -> &mut Self {
        let status = status.into();
        let unchanged = condition::find(self.previous, type_).filter(|previous| previous.status == status);
        self.built.retain(|condition| condition.type_ != type_);
        self.built.push(Condition {
            type_: type_.into(),
            status,
            reason: reason.into(),
            message: text::bounded(message.as_ref(), MESSAGE_LIMIT),
            observed_generation: Some(self.generation),
            last_transition_time: unchanged.map_or(self.now, |previous| previous.last_transition_time),
        });
        self
    }

    /// Adds `Ready`, `Reconciling` and `Stalled`, and returns the list.
    pub fn conclude(&mut self, verdict: Verdict, reason: &str, message: impl AsRef<str>) -> Vec<Condition> {
        let message = message.as_ref();
        self.set(READY, verdict == Verdict::Ready, reason, message);
        for (type_, holds) in [(RECONCILING, verdict == Verdict::Reconciling), (STALLED, verdict == Verdict::Stalled)] {
            self.set(type_, holds, reason, if holds { message } else { "" });
        }
        self.finish()
    }

    /// Sets a condition that is true if the outcome is ready, and false otherwise.
    pub fn record(&mut self, type_: &str, outcome: &Outcome) -> &mut Self {
        self.set(type_, outcome.is_ready(), outcome.reason.as_str(), &outcome.message)
    }

    /// Sets a condition to `Unknown`.
    pub fn unknown(&mut self, type_: &str, reason: Reason, message: impl AsRef<str>) -> &mut Self {
        self.set(type_, Truth::Unknown, reason.as_str(), message)
    }

    /// [`Self::conclude`] with the outcome for the object as a whole.
    pub fn summarize(&mut self, outcome: &Outcome) -> Vec<Condition> {
        self.conclude(outcome.verdict, outcome.reason.as_str(), &outcome.message)
    }

    /// Returns the list as it is, for conditions that are not an object's own.
    pub fn finish(&mut self) -> Vec<Condition> {
        std::mem::take(&mut self.built)
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    #[test]
    fn only_a_changed_status_gets_a_new_transition_time() {
        let (start, later) = (DateTime::UNIX_EPOCH, DateTime::UNIX_EPOCH + TimeDelta::hours(1));
        let first = Conditions::new(&[], 1, start).conclude(Verdict::Reconciling, "Applying", "…");
        assert_eq!(Conditions::new(&first, 1, later).conclude(Verdict::Reconciling, "Applying", "…"), first);

        let second = Conditions::new(&first, 2, later).conclude(Verdict::Stalled, "InvalidSpec", "…");
        let seen: Vec<_> = second.iter().map(|c| (c.type_.as_str(), c.is_true(), c.last_transition_time)).collect();
        assert_eq!(seen, [(READY, false, start), (RECONCILING, false, later), (STALLED, true, later)]);
        assert!(second.iter().all(|condition| condition.observed_generation == Some(2)));
    }
}
