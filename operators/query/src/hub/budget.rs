//! The hub's budgets: which queries get their pairs, and how the write budget is divided.
//!
//! Half of it goes to members' live answers, a quarter to pages, and an eighth each to merged statuses and to asking.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use super::options::Options;
use crate::write_limit::WriteLimiter;
use chrono::{DateTime, Utc};
use pennant_runtime::Key;

/// Asking and pages come in bursts, so they may save up for about as long as etcd keeps old revisions.
const BURST: Duration = Duration::from_secs(600);
/// A small fleet is given the share of this many pairs, so that its queries can come and go without changing it.
const FEWEST_PAIRS: usize = 64;
/// A status that has not been written for this long takes no share from the others.
const QUIET: Duration = Duration::from_secs(60);

/// What one query asks of the hub.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Demand {
    pub key: Key,
    pub created: DateTime<Utc>,
    pub pairs: usize,
    /// Its members write whenever their answers change.
    pub live: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Admitted,
    NamespaceFull,
    HubFull,
}

struct Entry {
    demand: Demand,
    admission: Admission,
    last_status_write: Option<Instant>,
}

pub struct Budget {
    options: Options,
    /// By the query's UID.
    entries: HashMap<String, Entry>,
    live_pairs: usize,
    asking: WriteLimiter,
    /// The MemberQueries whose first answers are still to be charged for.
    unanswered: HashSet<Key>,
    paging: WriteLimiter,
}

impl Budget {
    pub fn new(options: &Options) -> Self {
        let saving = WriteLimiter::with_burst(BURST);
        Self {
            options: options.clone(),
            entries: HashMap::new(),
            live_pairs: 0,
            unanswered: HashSet::new(),
            asking: saving,
            paging: saving,
        }
    }

    /// Enters a query's demand, or removes it. Gives the queries whose admission or share has changed.
    pub fn set(&mut self, uid: &str, demand: Option<Demand>) -> Vec<Key> {
        match (self.entries.get_mut(uid), demand) {
            (None, None) => return Vec::new(),
            (Some(entry), Some(demand)) if entry.demand == demand => return Vec::new(),
            (Some(entry), Some(demand)) => entry.demand = demand,
            (Some(_), None) => drop(self.entries.remove(uid)),
            (None, Some(demand)) => {
                self.entries
                    .insert(uid.into(), Entry { demand, admission: Admission::HubFull, last_status_write: None });
            }
        }
        let share = self.member_share();
        let changed = self.admit();
        if share == self.member_share() {
            changed
        } else {
            self.entries.values().map(|entry| entry.demand.key.clone()).collect()
        }
    }

    /// Admits the oldest queries first. Creation times are whole seconds, and within one, an admitted query stays.
    fn admit(&mut self) -> Vec<Key> {
        let mut entries: Vec<_> = self.entries.values_mut().collect();
        entries.sort_by_cached_key(|Entry { demand, admission, .. }| {
            (demand.created, *admission != Admission::Admitted, demand.key.clone())
        });
        let mut in_all = 0;
        let mut by_namespace = HashMap::<&str, usize>::new();
        let mut changed = Vec::new();
        self.live_pairs = 0;
        for Entry { demand, admission, .. } in entries {
            let in_namespace = by_namespace.entry(&demand.key.namespace).or_default();
            let decided = if *in_namespace + demand.pairs > self.options.max_pairs_per_namespace {
                Admission::NamespaceFull
            } else if in_all + demand.pairs > self.options.max_pairs {
                Admission::HubFull
            } else {
                *in_namespace += demand.pairs;
                in_all += demand.pairs;
                if demand.live {
                    self.live_pairs += demand.pairs;
                }
                Admission::Admitted
            };
            if *admission != decided {
                *admission = decided;
                changed.push(demand.key.clone());
            }
        }
        changed
    }

    pub fn admission(&self, uid: &str) -> Admission {
        self.entries.get(uid).map_or(Admission::HubFull, |entry| entry.admission)
    }

    /// The bytes a second of each live pair. It moves in powers of two, since each move rewrites every MemberQuery.
    pub fn member_share(&self) -> u32 {
        let pairs = self.live_pairs.max(FEWEST_PAIRS).next_power_of_two() as u64;
        (self.options.write_budget / 2 / pairs).clamp(1, i32::MAX as u64) as u32
    }

    /// Notes a write of a query's status, and gives the bytes a second that it is to be paid for at.
    pub fn status_share(&mut self, uid: &str, now: Instant) -> u64 {
        if let Some(entry) = self.entries.get_mut(uid) {
            entry.last_status_write = Some(now);
        }
        let writers =
            self.entries.values().filter(|entry| entry.last_status_write.is_some_and(|time| now < time + QUIET));
        self.options.write_budget / 8 / writers.count().max(1) as u64
    }

    pub fn record_question(&mut self, pair: &Key, bytes: usize) {
        self.unanswered.insert(pair.clone());
        self.record_asking(bytes);
    }

    /// Only one answer to a question is charged, so that a member cannot use up what all share.
    pub fn record_answer(&mut self, pair: &Key, bytes: usize) {
        if self.unanswered.remove(pair) {
            self.record_asking(bytes);
        }
    }

    fn record_asking(&mut self, bytes: usize) {
        self.asking.record(Instant::now(), bytes, self.options.write_budget / 8);
    }

    pub fn record_paging(&mut self, bytes: usize) {
        self.paging.record(Instant::now(), bytes, self.options.write_budget / 4);
    }

    pub fn asking_wait(&self) -> Duration {
        self.asking.budget_wait(Instant::now())
    }

    pub fn paging_wait(&self) -> Duration {
        self.paging.budget_wait(Instant::now())
    }
}

#[cfg(test)]
mod tests {
    use super::{Admission::*, *};

    fn budget(max_pairs: usize, max_pairs_per_namespace: usize) -> Budget {
        Budget::new(&Options {
            fleet_namespaces: Vec::new(),
            write_budget: 1 << 20,
            max_pairs,
            max_pairs_per_namespace,
        })
    }

    fn demand(budget: &mut Budget, namespace: &str, name: &str, second: i64, pairs: usize) -> Admission {
        let created = DateTime::from_timestamp(second, 0).unwrap();
        budget.set(name, Some(Demand { key: Key::new(namespace, name), created, pairs, live: true }));
        budget.admission(name)
    }

    #[test]
    fn the_newest_queries_are_the_excess_and_get_in_when_there_is_room() {
        let mut budget = budget(7, 4);
        assert_eq!(demand(&mut budget, "shop", "z", 1, 3), Admitted);
        assert_eq!(demand(&mut budget, "shop", "a", 1, 3), NamespaceFull);
        assert_eq!(demand(&mut budget, "bank", "b", 2, 3), Admitted);
        assert_eq!(demand(&mut budget, "mail", "c", 3, 3), HubFull);
        assert_eq!(demand(&mut budget, "mail", "d", 4, 1), Admitted);
        assert_eq!(budget.set("z", None), [Key::new("shop", "a")]);
        assert_eq!(budget.admission("a"), Admitted);
    }

    #[test]
    fn a_member_that_answers_again_and_again_holds_up_no_question() {
        let (mut budget, pair) = (budget(1, 1), Key::new("pennant-member-eu", "uid"));
        budget.record_question(&pair, 1000);
        (0..1000).for_each(|_| budget.record_answer(&pair, 400_000));
        assert_eq!(budget.asking_wait(), Duration::ZERO);
        (0..1000).for_each(|_| budget.record_question(&pair, 400_000));
        assert!(!budget.asking_wait().is_zero());
    }

    #[test]
    fn the_shares_never_add_up_to_more_than_their_half() {
        let mut budget = budget(20_000, 20_000);
        for pairs in [1, 64, 65, 1000, 10_000] {
            demand(&mut budget, "shop", "a", 1, pairs);
            let all = budget.member_share() as usize * pairs.max(FEWEST_PAIRS);
            assert!((1 << 18..=1 << 19).contains(&all), "{pairs}: {all}");
        }
    }
}
