//! Judges whether a Work's object is available. Every health rule is applied here.
//!
//! The built-in rules are in [`pennant_manifest::health`], and a rule of `policy.health` takes their place for its kind.
//! A rule that needs only the object goes through [`of_object`], whose answer the watches keep in place of the object.
//! One that needs another object, as a claim needs its StorageClass, is finished in [`availability`].

use std::collections::BTreeSet;

use pennant_api::Reason;
use pennant_expression::health::{Finding, Rule};
use pennant_manifest::{
    health::{Health, health, is_suspended_job},
    identity::group_and_kind,
};
use pennant_runtime::{Outcome, go_values, text};
use serde_json::Value;

const LONGEST_QUOTE: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ObjectHealth {
    Is(Health),
    /// It is not waited for, but unlike a healthy Job it has not ended.
    SuspendedJob,
}

pub fn of_object(object: &Value, rule: Option<&Rule>) -> ObjectHealth {
    match rule {
        Some(rule) => ObjectHealth::Is(by_rule(object, rule)),
        None if is_suspended_job(object) => ObjectHealth::SuspendedJob,
        None => ObjectHealth::Is(health(object)),
    }
}

fn by_rule(object: &Value, rule: &Rule) -> Health {
    let kind = group_and_kind(object);
    // A Job's time to live deletes it, and its ending still counts.
    if !object["metadata"]["deletionTimestamp"].is_null() && kind != ("batch", "Job") {
        return Health::Progressing("it is being deleted".into());
    }
    if is_unobserved(object) {
        return Health::Progressing("its controller has not seen this generation".into());
    }
    let quoted = |words: &str| text::bounded(words, LONGEST_QUOTE);
    let waiting = || format!("policy.health waits for {}", quoted(&rule.source.healthy));
    match rule.judge(object) {
        Finding::Healthy => Health::Healthy,
        Finding::Failed => {
            let failed = quoted(rule.source.failed.as_deref().unwrap_or_default());
            Health::Failed(format!("it has failed by policy.health, as {failed}"))
        }
        // An error may quote a value.
        Finding::NotYet(Some(error)) if kind != ("", "Secret") => {
            Health::Progressing(format!("{} ({})", waiting(), quoted(&error)))
        }
        Finding::NotYet(_) => Health::Progressing(waiting()),
        Finding::Broken(field, cause) => {
            Health::Failed(format!("policy.health cannot judge it; correct the expression in {field}: {cause}"))
        }
    }
}

/// Some controllers, such as Argo Rollouts, write the generation as text.
fn is_unobserved(object: &Value) -> bool {
    let observed = &object["status"]["observedGeneration"];
    let observed = observed.as_i64().or_else(|| observed.as_str()?.parse().ok());
    observed.zip(object["metadata"]["generation"].as_i64()).is_some_and(|(observed, generation)| observed < generation)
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
        Health::Progressing(cause) => Outcome::reconciling(Reason::Progressing, go_values::removed(cause)),
        Health::Failed(cause) => Outcome::stalled(Reason::Failed, go_values::removed(cause)),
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
