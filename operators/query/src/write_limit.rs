//! Decides when the next write is due: at once after a quiet spell, then as the least interval and the budget allow.

use std::time::{Duration, Instant};

use pennant_runtime::Pacer;

/// The least time between two writes of one answer.
pub const MIN_WRITE_INTERVAL: Duration = Duration::from_secs(2);
/// The longest that the budget may hold a change back while the stored answer still passes for current.
const MAX_SILENT_DELAY: Duration = Duration::from_secs(30);
/// What an answer says when it is held back for longer.
pub const THROTTLED: &str = "the answer changes faster than the hub's write budget allows; lower the query's limit, or raise \
                         the hub's --query-write-budget";

/// A token bucket over the bytes written against one share of the write budget.
#[derive(Clone, Copy, Debug)]
pub struct WriteLimiter {
    interval: Pacer,
    /// How much of a share that went unused can be spent at once.
    burst: Duration,
    /// When the share will have paid for all writes so far.
    paid_at: Option<Instant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Due {
    Now,
    /// Write on credit, and say in that write that the answer will now fall behind.
    NowAndThenBehind,
    In(Duration),
}

impl Default for WriteLimiter {
    fn default() -> Self {
        Self::with_burst(Duration::from_secs(60))
    }
}

impl WriteLimiter {
    pub fn with_burst(burst: Duration) -> Self {
        Self { interval: Pacer::default(), burst, paid_at: None }
    }

    pub fn record(&mut self, now: Instant, bytes: usize, bytes_per_second: u64) {
        let price = Duration::from_micros(bytes as u64 * 1_000_000 / bytes_per_second.max(1));
        self.interval.record(now, MIN_WRITE_INTERVAL);
        self.paid_at = Some(self.paid_at.map_or(now, |paid_at| paid_at.max(now)) + price);
    }

    /// How long [`MIN_WRITE_INTERVAL`] holds the next write back.
    pub fn interval_wait(&self, now: Instant) -> Duration {
        self.interval.wait(now)
    }

    /// How long the budget holds the next write back.
    pub fn budget_wait(&self, now: Instant) -> Duration {
        self.paid_at.map_or(Duration::ZERO, |paid_at| paid_at.saturating_duration_since(now + self.burst))
    }

    /// When to write a change. `says_behind` is whether the stored answer already says that it is behind.
    pub fn due(&self, now: Instant, says_behind: bool) -> Due {
        let interval_wait = self.interval_wait(now);
        let budget_wait = self.budget_wait(now);
        if budget_wait > MAX_SILENT_DELAY && !says_behind {
            return if interval_wait.is_zero() { Due::NowAndThenBehind } else { Due::In(interval_wait) };
        }
        let wait = interval_wait.max(budget_wait);
        if wait.is_zero() { Due::Now } else { Due::In(wait) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays an hour of ceaseless change. Gives the writes, and the longest that an answer passed for current.
    fn an_hour(bytes: usize, bytes_per_second: u64) -> (usize, Duration) {
        let (mut limiter, start) = (WriteLimiter::default(), Instant::now());
        let (mut now, mut writes, mut behind, mut longest) = (start, 0, false, Duration::ZERO);
        while now < start + Duration::from_secs(3600) {
            match limiter.due(now, behind) {
                Due::In(wait) => {
                    now += wait;
                    longest = if behind { longest } else { longest.max(wait) };
                }
                due => {
                    limiter.record(now, bytes, bytes_per_second);
                    (writes, behind) = (writes + 1, due == Due::NowAndThenBehind);
                }
            }
        }
        (writes, longest)
    }

    #[test]
    fn a_write_after_a_quiet_spell_does_not_wait() {
        let (mut limiter, now) = (WriteLimiter::default(), Instant::now());
        assert_eq!(limiter.due(now, false), Due::Now);
        limiter.record(now, 1000, 1000);
        assert_eq!(limiter.due(now, false), Due::In(MIN_WRITE_INTERVAL));
        assert_eq!(limiter.due(now + MIN_WRITE_INTERVAL, false), Due::Now);
    }

    #[test]
    fn ceaseless_change_is_held_to_the_least_interval() {
        assert_eq!(an_hour(1000, 1_000_000), (1800, MIN_WRITE_INTERVAL));
    }

    #[test]
    fn a_share_is_kept_and_an_answer_that_it_holds_back_for_long_says_so() {
        for bytes in [500, 2_900, 10_000, 50_000] {
            let (writes, longest) = an_hour(bytes, 100);
            assert!((360_000..=366_000 + 2 * bytes).contains(&(writes * bytes)), "{writes} of {bytes}");
            assert!(longest <= MAX_SILENT_DELAY, "{bytes}: {longest:?}");
        }
    }
}
