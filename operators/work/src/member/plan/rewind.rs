//! Notices a hub that was restored from a backup, by a Work whose generation has gone backwards.

use pennant_api::{Reason, work::AppliedWorkStatus};
use pennant_runtime::Outcome;

/// Holds such a Work until it has another generation. For any other Work, notes the generation in the `header`.
pub fn check(header: &mut AppliedWorkStatus, work_uid: &str, generation: i64) -> Option<Outcome> {
    let is_same_work = header.work_uid.as_deref() == Some(work_uid);
    let applied = if is_same_work { header.work_generation.unwrap_or_default() } else { 0 };
    let held_at = header.rewound_to.take();
    if held_at.is_some_and(|held_at| held_at != generation || !is_same_work) {
        // Nobody removed the manifests that the backup lacks, so they are released, as a new Work would.
        header.work_uid = None;
    } else if generation < applied {
        header.rewound_to = Some(generation);
        let message = format!(
            "the hub has generation {generation} and the member has applied {applied}, so the hub was restored from a \
             backup; nothing is changed until the spec is edited"
        );
        return Some(Outcome::stalled(Reason::HubRewound, message));
    } else if is_same_work {
        header.work_generation = Some(generation);
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn applied_at_generation_five() -> AppliedWorkStatus {
        AppliedWorkStatus { work_uid: Some("a".into()), work_generation: Some(5), ..Default::default() }
    }

    #[test]
    fn a_later_generation_is_noted() {
        let mut header = applied_at_generation_five();
        assert_eq!(check(&mut header, "a", 6), None);
        assert_eq!(header.work_generation, Some(6));
    }

    #[test]
    fn an_earlier_generation_is_held_in_every_pass() {
        let mut header = applied_at_generation_five();
        for _ in 0..2 {
            assert_eq!(check(&mut header, "a", 3).unwrap().reason, Reason::HubRewound);
        }
    }

    #[test]
    fn an_edit_ends_the_hold_and_makes_the_inventory_an_inherited_one() {
        let mut header = applied_at_generation_five();
        check(&mut header, "a", 3);
        assert_eq!(check(&mut header, "a", 4), None);
        assert_eq!((header.work_uid, header.rewound_to), (None, None));
    }

    #[test]
    fn a_new_work_of_the_same_name_is_not_a_rewind() {
        assert_eq!(check(&mut applied_at_generation_five(), "b", 1), None);
    }
}
