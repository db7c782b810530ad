//! Puts a failure in the log and in an Event when it is new, not at every retry.

use std::time::{Duration, Instant};

use pennant_runtime::{Outcome, Pacer};

use super::installation::Installation;

/// Events expire after an hour, and `pennant join` looks for recent ones.
const REPEAT_AFTER: Duration = Duration::from_secs(300);

/// The warnings about one activity.
#[derive(Default)]
pub struct Warnings {
    last: Option<Outcome>,
    repeats: Pacer,
}

impl Warnings {
    pub fn warn(&mut self, installation: &Installation, failure: &Outcome) {
        let now = Instant::now();
        if self.last.as_ref() == Some(failure) && !self.repeats.wait(now).is_zero() {
            return;
        }
        tracing::warn!(reason = failure.reason.as_str(), "{}", failure.message);
        installation.warning_event(failure.reason, &failure.message);
        self.last = Some(failure.clone());
        self.repeats.record(now, REPEAT_AFTER);
    }

    /// Returns whether there had been a warning.
    pub fn clear(&mut self) -> bool {
        self.last.take().is_some()
    }
}
