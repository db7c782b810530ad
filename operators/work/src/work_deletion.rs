//! What the hub has made of a Work's deletion, as its annotations tell the agent.

use pennant_api::work::{CONFIRMED_ANNOTATION, HANDOVER_CAUSE, RELEASE_ANNOTATION};
use pennant_runtime::Metadata;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkDeletion {
    /// The hub has yet to tell whether it was an accident.
    Unconfirmed,
    /// It was deliberate, so `policy.deletion` holds.
    Confirmed,
    /// All objects are released.
    Release,
    /// All objects are released, for the next Work of its placement to pick up.
    Handover,
}

impl WorkDeletion {
    /// `None` unless the Work is terminating.
    pub fn of(work: &Metadata) -> Option<Self> {
        if !work.is_terminating() {
            None
        } else if let Some(cause) = work.annotations.get(RELEASE_ANNOTATION) {
            Some(if cause == HANDOVER_CAUSE { Self::Handover } else { Self::Release })
        } else if work.annotations.get(CONFIRMED_ANNOTATION) == Some(&work.uid) {
            Some(Self::Confirmed)
        } else {
            Some(Self::Unconfirmed)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn deletion_with(annotations: &[(&str, &str)]) -> Option<WorkDeletion> {
        WorkDeletion::of(&Metadata {
            uid: "1".into(),
            deletion_timestamp: Some(Default::default()),
            annotations: annotations.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect(),
            ..Metadata::default()
        })
    }

    #[test]
    fn a_confirmation_copied_from_another_work_confirms_nothing() {
        assert_eq!(deletion_with(&[(CONFIRMED_ANNOTATION, "1")]), Some(WorkDeletion::Confirmed));
        assert_eq!(deletion_with(&[(CONFIRMED_ANNOTATION, "2")]), Some(WorkDeletion::Unconfirmed));
    }

    #[test]
    fn a_release_outranks_a_confirmation() {
        let both = [(CONFIRMED_ANNOTATION, "1"), (RELEASE_ANNOTATION, "")];
        assert_eq!(deletion_with(&both), Some(WorkDeletion::Release));
    }
}
