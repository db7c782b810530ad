//! Delays between attempts.

use std::time::Duration;

use backon::ExponentialBuilder;
use kube::runtime::watcher::ExponentialBackoff;

const FIRST: Duration = Duration::from_millis(200);

/// A delay between half of `delay` and all of it, so that processes which failed together do not return together.
pub fn jittered(delay: Duration) -> Duration {
    delay.mul_f64(0.5 + fastrand::f64() / 2.0)
}

/// The delay after this many failures in a row: it doubles each time, up to `longest`, and is [`jittered`].
pub fn after(failures: u32, longest: Duration) -> Duration {
    // The jitter here adds up to as much again.
    let halves = ExponentialBuilder::new().with_min_delay(FIRST / 2).with_max_delay(longest / 2);
    let mut delays = ExponentialBackoff::from(halves.with_jitter().without_max_times());
    delays.nth(failures.saturating_sub(1).min(20) as usize).unwrap_or(longest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_grow_and_then_stay_under_the_limit() {
        let longest = Duration::from_secs(30);
        assert!(after(1, longest) <= FIRST);
        assert!(after(4, longest) >= FIRST * 4);
        assert!((longest / 2..=longest).contains(&after(u32::MAX, longest)));
    }
}
