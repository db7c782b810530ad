//! What a watch remembers of its requests, to pace the next one and to choose its life.

use std::time::{Duration, Instant};

use super::source::SHORT_LIFE;

/// A watch that ends sooner than this counts as a failure, so that a server which hangs up at once is not hammered.
pub const STEADY: Duration = Duration::from_secs(2);
/// How long watches stay short after one was dropped for being idle. That may have been chance, and short ones cost more.
const SHORT_SPELL: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct History {
    /// Failures since the last steady watch.
    failures: u32,
    open: Option<OpenWatch>,
    /// The version of the last list, unless it has expired.
    listed: Option<String>,
    /// The last failure was the break of a watch that had been idle for longer than a short one lasts.
    broke_while_idle: bool,
    short_until: Option<Instant>,
}

struct OpenWatch {
    opened: Instant,
    heard: Instant,
}

impl History {
    pub fn listed(&self) -> Option<String> {
        self.listed.clone()
    }

    pub fn note_list(&mut self, version: &str, now: Instant) {
        // The server was there at the first try, so it is something on the way that drops idle connections.
        if std::mem::take(&mut self.broke_while_idle) {
            self.short_until = Some(now + SHORT_SPELL);
        }
        self.listed = Some(version.into());
    }

    pub fn note_open(&mut self, now: Instant) {
        self.open = Some(OpenWatch { opened: now, heard: now });
    }

    pub fn note_heard(&mut self, now: Instant) {
        if let Some(open) = &mut self.open {
            open.heard = now;
        }
    }

    /// Returns whether there was a watch that ended too soon.
    pub fn close(&mut self, now: Instant) -> bool {
        let Some(open) = self.open.take() else { return false };
        if now - open.opened < STEADY {
            return true;
        }
        self.failures = 0;
        false
    }

    /// Returns the number of failures in a row.
    pub fn note_failure(&mut self, has_expired: bool, now: Instant) -> u32 {
        self.broke_while_idle = self.open.as_ref().is_some_and(|open| now - open.heard > SHORT_LIFE);
        self.close(now);
        self.failures = self.failures.saturating_add(1);
        if has_expired {
            self.listed = None;
        }
        self.failures
    }

    /// Whether a watch is open, and has heard nothing since then.
    pub fn is_silent_since(&self, time: Instant) -> bool {
        self.open.as_ref().is_some_and(|open| open.heard <= time)
    }

    /// The longest that the next watch request should last.
    pub fn life(&self, usual: Duration, now: Instant) -> Duration {
        if self.short_until.is_some_and(|end| now < end) { usual.min(SHORT_LIFE) } else { usual }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const USUAL: Duration = Duration::from_secs(280);

    /// The life at once and two hours later, after a watch broke and the list came after `failures` in all.
    fn lives_after(idle_seconds: u64, failures: u32) -> [Duration; 2] {
        let mut history = History::default();
        let opened = Instant::now();
        history.note_open(opened);
        let now = opened + Duration::from_secs(100);
        history.note_heard(now - Duration::from_secs(idle_seconds));
        for _ in 0..failures {
            history.note_failure(false, now);
        }
        history.note_list("1", now);
        [now, now + 2 * SHORT_SPELL].map(|time| history.life(USUAL, time))
    }

    #[test]
    fn watches_are_short_for_a_while_after_an_idle_one_was_dropped() {
        assert_eq!(lives_after(35, 1), [SHORT_LIFE, USUAL]);
    }

    #[test]
    fn neither_an_outage_nor_the_break_of_a_busy_watch_shortens_them() {
        assert_eq!([lives_after(35, 2), lives_after(3, 1)], [[USUAL; 2]; 2]);
    }

    #[test]
    fn a_watch_that_has_heard_something_is_not_silent() {
        let mut history = History::default();
        let opened = Instant::now();
        assert!(!history.is_silent_since(opened));
        history.note_open(opened);
        assert!(history.is_silent_since(opened + STEADY));
        history.note_heard(opened + 2 * STEADY);
        assert!(!history.is_silent_since(opened + STEADY));
    }
}
