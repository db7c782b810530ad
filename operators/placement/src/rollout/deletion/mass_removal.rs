//! Counts the clusters that stopped matching, and holds their removal if so many look like an accident.

use std::collections::HashSet;

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use pennant_api::placement::{Confirm, RecentRemoval, RemovalRecord};
use pennant_runtime::Digest;

pub const WINDOW: TimeDelta = TimeDelta::minutes(10);
const FEWEST_HELD: usize = 3;
const MAX_RECORDED: usize = 1000;

pub struct Fleet<'a> {
    /// The clusters that have Works and no longer match, in order.
    pub leaving: &'a [&'a str],
    /// How many clusters have Works and match.
    pub staying: usize,
    pub confirm: Confirm,
    /// The selector was edited, and matches no cluster at all.
    pub has_lost_all_to_edit: bool,
    /// Whether a cluster matches now.
    pub is_selected: &'a dyn Fn(&str) -> bool,
    /// Whether a person has confirmed the hold with this token.
    pub is_confirmed: &'a dyn Fn(&str) -> bool,
}

pub struct Count {
    /// The next `status.removal`.
    pub record: RemovalRecord,
    pub hold: Option<Hold>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hold {
    /// Changes with the clusters and with each new hold, so that a value left in Git confirms nothing else.
    pub token: String,
    pub clusters: Vec<String>,
    pub gone: usize,
    pub total: usize,
}

/// What `Many` means, for clusters and for objects.
pub fn is_large(gone: usize, total: usize) -> bool {
    gone >= FEWEST_HELD && gone * 2 > total
}

pub fn count(fleet: &Fleet, stored: &RemovalRecord, now: DateTime<Utc>) -> Count {
    let now = now.trunc_subsecs(0);
    let mut recent = stored.recent.clone();
    recent.retain(|removal| !(fleet.is_selected)(&removal.cluster));
    let recorded: HashSet<_> = recent.iter().map(|removal| removal.cluster.as_str()).collect();
    let unrecorded: Vec<_> = fleet.leaving.iter().copied().filter(|name| !recorded.contains(name)).collect();
    if unrecorded.is_empty() {
        // Old entries are left until the next removal, because an idle placement writes nothing.
        return Count { record: RemovalRecord { recent, ..RemovalRecord::default() }, hold: None };
    }

    let is_leaving = |removal: &RecentRemoval| fleet.leaving.binary_search(&removal.cluster.as_str()).is_ok();
    recent.retain(|removal| now - removal.time < WINDOW || is_leaving(removal));
    let gone = recent.len() + unrecorded.len();
    let total = gone + fleet.staying;
    let are_too_many = is_large(gone, total) || gone > MAX_RECORDED;
    if fleet.confirm == Confirm::Never {
        recent.retain(is_leaving);
    } else if fleet.confirm == Confirm::Always
        || are_too_many
        || fleet.has_lost_all_to_edit
        || stored.held_since.is_some()
    {
        let since = stored.held_since.unwrap_or(now);
        let token = Digest::of(format!("{} {unrecorded:?}", since.timestamp())).short();
        if !(fleet.is_confirmed)(&token) {
            let hold = Hold { token, clusters: unrecorded.iter().map(|&name| name.into()).collect(), gone, total };
            return Count {
                record: RemovalRecord { recent, held_since: Some(since), selector: None },
                hold: Some(hold),
            };
        }
        recent.retain(is_leaving);
    }
    recent.extend(unrecorded.iter().map(|&name| RecentRemoval { cluster: name.into(), time: now }));
    recent.truncate(MAX_RECORDED);
    Count { record: RemovalRecord { recent, ..RemovalRecord::default() }, hold: None }
}

#[cfg(test)]
mod tests {
    use super::*;

    const THREE: [&str; 3] = ["a", "b", "c"];

    #[derive(Default)]
    struct Guard(RemovalRecord, Confirm);

    impl Guard {
        /// The token of the hold, if there is one.
        fn at(&mut self, minute: i64, leaving: &[&str], staying: usize, confirmation: Option<&str>) -> Option<String> {
            let is_confirmed = &|token: &str| confirmation == Some(token);
            let fleet = Fleet {
                leaving,
                staying,
                confirm: self.1,
                has_lost_all_to_edit: false,
                is_selected: &|name| name == "back",
                is_confirmed,
            };
            let Count { record, hold } = count(&fleet, &self.0, DateTime::UNIX_EPOCH + TimeDelta::minutes(minute));
            self.0 = record;
            hold.map(|hold| hold.token)
        }

        fn removed(&self) -> Vec<&str> {
            self.0.recent.iter().map(|removal| removal.cluster.as_str()).collect()
        }
    }

    #[track_caller]
    fn assert_third_removal(first: &str, minute: i64, is_held: bool) {
        let mut guard = Guard::default();
        assert_eq!(guard.at(0, &[first, "b"], 2, None), None);
        assert_eq!(guard.at(minute, &["c"], 1, None).is_some(), is_held);
        assert_eq!(guard.removed().contains(&"c"), !is_held);
    }

    #[test]
    fn it_takes_three_clusters_and_more_than_half() {
        assert_eq!(Guard::default().at(0, &["a", "b"], 0, None), None);
        assert_eq!(Guard::default().at(0, &THREE, 3, None), None);
        assert!(Guard::default().at(0, &THREE, 2, None).is_some());
    }

    #[test]
    fn always_holds_one_cluster_and_never_ends_any_hold() {
        let mut guard = Guard(RemovalRecord::default(), Confirm::Always);
        assert!(guard.at(0, &["a"], 9, None).is_some());
        guard.1 = Confirm::Never;
        assert_eq!((guard.at(1, &THREE, 0, None), guard.removed()), (None, THREE.to_vec()));
    }

    #[test]
    fn removals_add_up_within_ten_minutes() {
        assert_third_removal("a", 9, true);
    }

    #[test]
    fn a_removal_is_forgotten_after_ten_minutes() {
        assert_third_removal("a", 10, false);
    }

    #[test]
    fn a_cluster_that_came_back_does_not_count() {
        assert_third_removal("back", 9, false);
    }

    #[test]
    fn a_hold_lasts_until_it_is_confirmed_for_these_very_clusters() {
        let mut guard = Guard::default();
        let token = guard.at(0, &THREE, 0, None).unwrap();
        assert_eq!(guard.at(60, &THREE, 50, Some("yes")), Some(token.clone()));
        assert!(guard.at(61, &["a", "b", "c", "d"], 50, Some(&token)).is_some());
        assert_eq!((guard.at(62, &THREE, 50, Some(&token)), guard.removed()), (None, THREE.to_vec()));
    }

    #[test]
    fn a_confirmed_removal_that_was_cut_short_goes_on() {
        let mut guard = Guard::default();
        let token = guard.at(0, &THREE, 0, None);
        guard.at(62, &THREE, 50, token.as_deref());
        assert_eq!(guard.at(99, &["c"], 0, None), None);
    }

    #[test]
    fn an_old_token_confirms_no_later_hold() {
        let token = Guard::default().at(0, &THREE, 0, None);
        assert!(Guard::default().at(100, &THREE, 0, token.as_deref()).is_some());
    }

    #[test]
    fn a_hold_ends_when_the_clusters_match_again() {
        let mut guard = Guard::default();
        guard.at(100, &THREE, 0, None).unwrap();
        assert_eq!((guard.at(101, &[], 3, None), guard.0.held_since), (None, None));
    }

    #[test]
    fn a_token_is_made_as_in_every_release() {
        assert_eq!(Guard::default().at(1, &THREE, 0, None), Some(Digest::of(r#"60 ["a", "b", "c"]"#).short()));
    }
}
