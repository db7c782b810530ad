//! Holds a loss of objects that nobody spelled out, if it is large enough to look like an accident.

use std::collections::BTreeSet;

use chrono::{DateTime, SubsecRound, Utc};
use pennant_api::{
    Reason,
    placement::{Confirm, RecentTotal, SourceGroup, SourcesRecord},
};
use pennant_manifest::Identity;
use pennant_runtime::{Digest, Outcome, text};

use super::mass_removal::{WINDOW, is_large};
use crate::{clock::Millis, placement::Placement, revision::loss::Loss};

const MOST_RECENT: usize = 50;

pub struct ObjectLoss<'a> {
    /// What the sources have lost since `record`.
    pub loss: &'a Loss,
    pub record: &'a SourcesRecord,
    /// What the cluster with the latest delivery would lose, for whatever cause.
    pub objects: &'a BTreeSet<Identity>,
    pub delivered_at: Millis,
}

impl ObjectLoss<'_> {
    /// Changes with the objects and with each delivery, so that a value left in Git confirms nothing else.
    fn token(&self, placement: &Placement) -> String {
        let objects: Vec<_> = self.objects.iter().map(ToString::to_string).collect();
        Digest::of_json(&(&placement.metadata.uid, self.delivered_at, objects)).short()
    }

    pub fn is_confirmed(&self, placement: &Placement) -> bool {
        placement.confirms(&self.token(placement))
    }

    /// What keeps the placement at its last revision, if anything does.
    pub(super) fn hold(&self, placement: &Placement, confirm: Confirm, now: DateTime<Utc>) -> Option<Outcome> {
        let (reason, cause) = self.cause(confirm, now)?;
        let message = format!(
            "{cause}. The clusters would lose {}: {}. Put them back, or let them go with: {}",
            text::count(self.objects.len(), "object"),
            text::list(self.objects, 5),
            placement.confirm_command(&self.token(placement)),
        );
        Some(Outcome::stalled(reason, message))
    }

    /// Why a person has to confirm the loss, if one has to.
    pub fn cause(&self, confirm: Confirm, now: DateTime<Utc>) -> Option<(Reason, String)> {
        if self.objects.is_empty() || confirm == Confirm::Never {
            return None;
        }
        let Loss { lost, total, emptied_file, has_emptied_selector, .. } = self.loss;
        // Time alone does not end a hold, nor does putting back only some.
        let earlier = recent(self.record, self.record.held_since.unwrap_or(now)).map(|recent| recent.objects as usize);
        let most = earlier.fold(*total, Ord::max);
        let gone = most - total + lost;
        let cause = if let Some(file) = emptied_file {
            (Reason::SourceInvalid, format!("{file} holds no manifests any more"))
        } else if *has_emptied_selector {
            (Reason::RemovalHeld, "an edited resource selector matches nothing".into())
        } else if *lost > 0 && (is_large(gone, most) || self.record.held_since.is_some()) {
            (Reason::RemovalHeld, format!("the sources have lost {gone} of {most} objects"))
        } else if confirm == Confirm::Always {
            (Reason::RemovalHeld, "confirmRemoval.objects is Always".into())
        } else {
            return None;
        };
        Some(cause)
    }
}

fn recent(record: &SourcesRecord, now: DateTime<Utc>) -> impl Iterator<Item = &RecentTotal> {
    record.recent.iter().filter(move |recent| now - recent.time < WINDOW)
}

/// The record once a revision with these `groups` is accepted. A loss that a person has spelled out or confirmed
/// starts the count afresh.
pub fn record_after(
    before: &SourcesRecord,
    groups: Vec<SourceGroup>,
    loss: &Loss,
    is_confirmed: bool,
    now: DateTime<Utc>,
) -> SourcesRecord {
    let mut totals = before.recent.clone();
    if is_confirmed || loss.has_fewer_entries {
        totals.clear();
    } else if loss.lost > 0 {
        // Old entries are left until the next loss, because an idle placement writes nothing.
        totals = recent(before, now).take(MOST_RECENT).cloned().collect();
        totals.push(RecentTotal { objects: loss.total.try_into().unwrap_or(u32::MAX), time: now.trunc_subsecs(0) });
    }
    SourcesRecord { groups, recent: totals, held_since: None }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{at, placement};

    /// Sources that lose objects in steps, some minutes apart.
    #[derive(Default)]
    struct Sources(SourcesRecord);

    impl Sources {
        fn is_held(&mut self, minute: i64, lost: usize, total: usize, confirm: Confirm) -> bool {
            let now = at(minute * 60).utc;
            let loss = Loss { lost, total, ..Loss::default() };
            let objects = BTreeSet::from([Identity::default()]);
            let object_loss = ObjectLoss { loss: &loss, record: &self.0, objects: &objects, delivered_at: 0 };
            let is_held = object_loss.hold(&placement(json!({})), confirm, now).is_some();
            if is_held {
                self.0.held_since.get_or_insert(now);
            } else {
                self.0 = record_after(&self.0, Vec::new(), &loss, false, now);
            }
            is_held
        }
    }

    #[test]
    fn it_takes_three_objects_and_more_than_half() {
        let is_held = |(lost, total)| Sources::default().is_held(0, lost, total, Confirm::Many);
        assert_eq!([(2, 2), (3, 6), (3, 5)].map(is_held), [false, false, true]);
    }

    #[test]
    fn losses_add_up_within_ten_minutes() {
        let is_second_held = |minute| {
            let mut sources = Sources::default();
            assert!(!sources.is_held(0, 2, 5, Confirm::Many));
            sources.is_held(minute, 1, 3, Confirm::Many)
        };
        assert_eq!([9, 10].map(is_second_held), [true, false]);
    }

    #[test]
    fn a_hold_outlasts_the_ten_minutes() {
        let mut sources = Sources::default();
        sources.is_held(0, 2, 5, Confirm::Many);
        assert!(sources.is_held(1, 1, 3, Confirm::Many) && sources.is_held(99, 1, 3, Confirm::Many));
    }

    #[test]
    fn a_hold_lasts_until_all_is_back() {
        let mut sources = Sources::default();
        assert_eq!([6, 3, 1, 0].map(|lost| sources.is_held(0, lost, 6, Confirm::Many)), [true, true, true, false]);
    }

    #[test]
    fn an_object_that_is_replaced_again_and_again_is_no_large_loss() {
        let mut sources = Sources::default();
        assert!((0..9).all(|minute| !sources.is_held(minute, 1, 3, Confirm::Many)));
    }

    #[test]
    fn always_holds_any_loss_and_never_none() {
        assert!(Sources::default().is_held(0, 0, 9, Confirm::Always));
        assert!(!Sources::default().is_held(0, 9, 9, Confirm::Never));
    }
}
