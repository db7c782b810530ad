//! Spaces out something that is costly to repeat, such as a status write. After a quiet spell nothing waits.

use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug, Default)]
pub struct Pacer {
    next: Option<Instant>,
}

impl Pacer {
    /// Notes that it was done at `now`, and that the next time must be at least `rest` later.
    pub fn record(&mut self, now: Instant, rest: Duration) {
        self.next = Some(now + rest);
    }

    /// How long the next time has to wait. Zero if it is due.
    pub fn wait(&self, now: Instant) -> Duration {
        self.next.map_or(Duration::ZERO, |next| next.saturating_duration_since(now))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_rest_after_the_last_time_is_waited_for() {
        let second = Duration::from_secs(1);
        let start = Instant::now();
        let mut pacer = Pacer::default();
        assert_eq!(pacer.wait(start), Duration::ZERO);
        pacer.record(start, 3 * second);
        assert_eq!(pacer.wait(start + second), 2 * second);
        assert_eq!(pacer.wait(start + 9 * second), Duration::ZERO);
    }
}
