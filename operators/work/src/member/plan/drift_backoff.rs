//! Tells a fight over an object from ordinary drift, and backs off from repairing it.

use std::time::{Duration, Instant};

use pennant_api::Reason;
use pennant_runtime::Outcome;

use crate::member::model::field_managers;

/// Drift that returns within this time of a repair continues a fight.
const CALM: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);
const ROUNDS_WITH_A_CONTROLLER: u32 = 10;
/// A script may well edit or delete one object many times over, and each time is repaired at once.
const ROUNDS_BY_HAND: u32 = 30;

#[derive(Clone)]
pub struct DriftBackoff {
    /// The field manager whose change the last repair undid.
    rival: Option<String>,
    rounds: u32,
    repaired: Instant,
    /// When the drift came back, if it has since the last repair.
    returned: Option<Instant>,
}

impl DriftBackoff {
    pub fn after_repair(earlier: Option<&Self>, rival: Option<String>, now: Instant) -> Self {
        let rounds = match earlier {
            Some(earlier) if earlier.returned.unwrap_or(now) < earlier.repaired + CALM => {
                earlier.rounds.saturating_add(1)
            }
            _ => 1,
        };
        Self { rival, rounds, repaired: now, returned: None }
    }

    /// Notes that the drift is back, and tells until when it should be left alone.
    pub fn pause_until(&mut self, now: Instant) -> Option<Instant> {
        let returned = *self.returned.get_or_insert(now);
        let pause = Duration::from_secs(1 << self.excess_rounds()?.min(8)).min(LONGEST_PAUSE);
        let end = self.repaired + pause;
        if end > now && returned < self.repaired + CALM { Some(end) } else { None }
    }

    /// When the fight counts as over, if there is one and the last repair holds.
    pub fn calm_at(&self, now: Instant) -> Option<Instant> {
        let end = self.repaired + CALM;
        if self.excess_rounds().is_some() && end > now { Some(end) } else { None }
    }

    pub fn outcome(&self) -> Outcome {
        let rival = self.rival.as_ref().map_or("another client".into(), |name| format!("field manager {name:?}"));
        let message =
            format!("{rival} keeps changing it, so repairs back off; stop that, or add the fields to policy.ignore");
        Outcome::stalled(Reason::Drifted, message)
    }

    fn excess_rounds(&self) -> Option<u32> {
        let by_hand = self.rival.as_deref().is_none_or(field_managers::is_by_hand);
        self.rounds.checked_sub(if by_hand { ROUNDS_BY_HAND } else { ROUNDS_WITH_A_CONTROLLER })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Fight {
        backoff: Option<DriftBackoff>,
        now: Instant,
        pauses: Vec<u64>,
    }

    /// The drift returns at once after each repair.
    fn fight(rival: &str, rounds: usize) -> Fight {
        let mut fight = Fight { backoff: None, now: Instant::now(), pauses: Vec::new() };
        for _ in 0..rounds {
            let mut backoff = DriftBackoff::after_repair(fight.backoff.as_ref(), Some(rival.into()), fight.now);
            let end = backoff.pause_until(fight.now).unwrap_or(fight.now);
            fight.pauses.push((end - fight.now).as_secs());
            fight.now = end;
            fight.backoff = Some(backoff);
        }
        fight
    }

    #[test]
    fn pauses_grow_while_the_drift_returns_at_once() {
        assert_eq!(fight("rival", 14).pauses, [0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 4, 8, 16]);
    }

    #[test]
    fn edits_by_hand_are_repaired_at_once_for_longer() {
        assert_eq!(fight("kubectl-edit", 29).pauses, [0; 29]);
    }

    #[test]
    fn pauses_end_after_calm() {
        let Fight { backoff, now, .. } = fight("rival", 14);
        let mut backoff = DriftBackoff::after_repair(backoff.as_ref(), Some("rival".into()), now);
        assert_eq!((backoff.calm_at(now + CALM), backoff.pause_until(now + CALM)), (None, None));
    }
}
