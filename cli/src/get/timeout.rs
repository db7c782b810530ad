//! How long to wait for pages: while they keep coming, but not for ever.

use std::time::Duration;

use tokio::time::Instant;

/// The whole wait in multiples of `--timeout`, so that one cluster cannot hold back the others' rows.
const SILENCES_IN_ALL: u32 = 40;
/// Longer waits end early rather than overflow the clock.
const LONGEST_SILENCE: Duration = Duration::from_secs(365 * 24 * 3600);

pub struct Timeout {
    silence: Duration,
    last_heard: Instant,
    end: Instant,
}

impl Timeout {
    pub fn new(silence: Duration, now: Instant) -> Self {
        let silence = silence.min(LONGEST_SILENCE);
        Self { silence, last_heard: now, end: now + silence * SILENCES_IN_ALL }
    }

    pub fn page_came(&mut self, now: Instant) {
        self.last_heard = now;
    }

    pub fn deadline(&self) -> Instant {
        self.end.min(self.last_heard + self.silence)
    }

    pub fn is_over(&self, now: Instant) -> bool {
        now >= self.end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_page_extends_the_wait_and_endless_pages_do_not() {
        let (start, second) = (Instant::now(), Duration::from_secs(1));
        let mut timeout = Timeout::new(second * 2, start);
        timeout.page_came(start + second);
        assert_eq!(timeout.deadline(), start + second * 3);
        (2..1000).for_each(|seconds| timeout.page_came(start + second * seconds));
        assert_eq!(timeout.deadline(), start + second * 80);
        assert!(timeout.is_over(timeout.deadline()) && !Timeout::new(Duration::MAX, start).is_over(start));
    }
}
