//! The time, as a value that is handed to the decisions.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};

/// Milliseconds, as a length of time or since 1970.
pub type Millis = i64;

pub fn millis(duration: Duration) -> Millis {
    Millis::try_from(duration.as_millis()).unwrap_or(Millis::MAX)
}

/// One moment, on the wall clock for what is stored and on the monotonic one for timers.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub utc: DateTime<Utc>,
    pub instant: Instant,
}

impl Now {
    pub fn millis(self) -> Millis {
        self.utc.timestamp_millis()
    }
}
