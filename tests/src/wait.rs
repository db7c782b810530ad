//! Waiting on conditions. A check returns `Err` with what it saw, and a failed wait shows the last one.

use std::{
    env,
    fmt::Display,
    thread,
    time::{Duration, Instant},
};

use crate::failure;

const LONGEST_PAUSE: Duration = Duration::from_millis(250);
const SHOWN: usize = 8000;

/// Generous, because tests share a small machine. Only a failing test waits this long.
pub(crate) fn deadline() -> Duration {
    Duration::from_secs(env::var("PENNANT_WAIT").ok().and_then(|seconds| seconds.parse().ok()).unwrap_or(120))
}

/// Turns a boolean into a check's result: `eventually("two pods", || holds(pods() == 2, pods()))`.
pub fn holds(condition: bool, seen: impl Display) -> Result<(), String> {
    if condition { Ok(()) } else { Err(seen.to_string()) }
}

/// Repeats `check` until it is `Ok`.
#[track_caller]
pub fn eventually<T, E: Display>(what: &str, check: impl FnMut() -> Result<T, E>) -> T {
    eventually_within(deadline(), what, check)
}

#[track_caller]
pub fn eventually_within<T, E: Display>(limit: Duration, what: &str, mut check: impl FnMut() -> Result<T, E>) -> T {
    let started = Instant::now();
    loop {
        failure::assert_no_operator_died();
        match check() {
            Ok(value) => return value,
            Err(seen) if started.elapsed() > limit => {
                panic!("waited {limit:?} until {what}; last seen:\n{}", failure::cut(&seen.to_string(), SHOWN))
            }
            Err(_) => thread::sleep((started.elapsed() / 8).clamp(Duration::from_millis(10), LONGEST_PAUSE)),
        }
    }
}

/// Fails if `check` is ever `Err` during `period`.
#[track_caller]
pub fn consistently<T, E: Display>(period: Duration, what: &str, mut check: impl FnMut() -> Result<T, E>) {
    let started = Instant::now();
    loop {
        failure::assert_no_operator_died();
        let elapsed = started.elapsed();
        if let Err(seen) = check() {
            panic!("after {elapsed:?} it no longer held that {what}:\n{}", failure::cut(&seen.to_string(), SHOWN));
        }
        if elapsed >= period {
            return;
        }
        thread::sleep(LONGEST_PAUSE);
    }
}
