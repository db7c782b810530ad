//! Judges whether a Work's object is available. Every health rule is applied here.
//!
//! The built-in rules are in [`pennant_manifest::health`]. A rule that needs only the object goes through
//! [`of_object`], whose answer the watches keep in place of the object. One that needs another object, as a claim needs
//! its StorageClass, is finished in [`availability`].

use std::collections::BTreeSet;

use pennant_api::Reason;
use pennant_manifest::health::{Health, health, is_suspended_job};
use pennant_runtime::Outcome;
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ObjectHealth {
    Is(Health),
    /// It is not waited for, but unlike a healthy Job it has not ended.
    SuspendedJob,
}

pub fn of_object(object: &Value) -> ObjectHealth {
    if is_suspended_job(object) { ObjectHealth::SuspendedJob } else { ObjectHealth::Is(health(object)) }
}

/// The StorageClass that [`availability`] must know about.
pub fn storage_class(health: &ObjectHealth) -> Option<&String> {
    match health {
        ObjectHealth::Is(Health::Unconsumed(class)) => Some(class),
        _ => None,
    }
}

/// The `Available` condition of an object that exists. The `late_binding` classes bind a claim only once a pod uses it.
pub fn availability(health: &ObjectHealth, late_binding: &BTreeSet<String>) -> Outcome {
    let ObjectHealth::Is(health) = health else { return available() };
    match health {
        Health::Healthy => available(),
        Health::Progressing(cause) => Outcome::reconciling(Reason::Progressing, cause),
        Health::Failed(cause) => Outcome::stalled(Reason::Failed, cause),
        Health::Unconsumed(class) if late_binding.contains(class) => available(),
        Health::Unconsumed(_) => Outcome::reconciling(Reason::Progressing, "it is not bound"),
    }
}

fn available() -> Outcome {
    Outcome::ready(Reason::Available, "")
}

/// How a Job ended. The inventory keeps it in `finished`, since the Job's time to live may remove it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobEnding {
    Complete,
    Failed,
    /// It was removed before the agent saw it end.
    Unknown,
}

impl JobEnding {
    /// `None` while the Job runs.
    pub fn of(job: &ObjectHealth) -> Option<Self> {
        match job {
            ObjectHealth::Is(Health::Healthy) => Some(Self::Complete),
            ObjectHealth::Is(Health::Failed(_)) => Some(Self::Failed),
            _ => None,
        }
    }

    pub fn from_stored(finished: Option<&str>) -> Self {
        let known = [Self::Complete, Self::Failed].into_iter().find(|ending| finished == Some(ending.as_str()));
        known.unwrap_or(Self::Unknown)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Complete => "Complete",
            Self::Failed => "Failed",
            Self::Unknown => "Unknown",
        }
    }

    /// The `Available` condition of a Job that is gone.
    pub fn availability(self) -> Outcome {
        match self {
            Self::Complete => available(),
            Self::Failed => Outcome::stalled(
                Reason::Failed,
                "it failed, and its time to live has passed; change it to run it again",
            ),
            Self::Unknown => Outcome::stalled(
                Reason::OutcomeUnknown,
                "it was removed before the agent saw it end; change it to run it again",
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unbound_claim_is_available_only_if_its_class_binds_late() {
        let claim = ObjectHealth::Is(Health::Unconsumed("local".into()));
        assert!(availability(&claim, &BTreeSet::from(["local".into()])).is_ready());
        assert_eq!(availability(&claim, &BTreeSet::new()).reason, Reason::Progressing);
    }

    #[test]
    fn a_job_that_is_gone_is_judged_by_its_stored_ending() {
        let reason = |finished| JobEnding::from_stored(finished).availability().reason;
        assert_eq!(reason(Some("Complete")), Reason::Available);
        assert_eq!(reason(Some("Failed")), Reason::Failed);
        assert_eq!(reason(None), Reason::OutcomeUnknown);
    }
}
