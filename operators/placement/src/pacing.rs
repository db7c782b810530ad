//! Spaces a placement's passes and status writes by what they cost.
//!
//! A rollout brings an event for each cluster, and a pass looks at every cluster. Answering each event at once would
//! make a rollout's cost grow with the square of the fleet. After a quiet spell nothing waits.

use std::time::Duration;

/// A pass writes to at most this many clusters in one go, so that a revert or a suspension is soon noticed.
pub const BATCH: usize = 128;

/// The least time from the start of one pass to the next that a change to a cluster may cause.
pub fn between_passes(clusters: usize) -> Duration {
    Duration::from_micros(clusters.saturating_mul(50).min(500_000) as u64)
}

/// The least time between writes that show mere progress. Each stores the spec again, and sends it to every watcher.
pub fn between_reports(clusters: usize, spec_bytes: usize) -> Duration {
    Duration::from_millis(clusters.saturating_mul(5).max(spec_bytes / 200).clamp(500, 10_000) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rollout_to_ten_times_the_clusters_takes_no_more_passes_or_reports() {
        let counts = |clusters: usize| {
            let length = Duration::from_millis(50) * clusters as u32;
            let passes = length.as_micros() / between_passes(clusters).as_micros();
            (passes, length.as_millis() / between_reports(clusters, 1000).as_millis())
        };
        assert_eq!(counts(1000), counts(100));
    }

    #[test]
    fn a_large_spec_is_stored_less_often() {
        assert_eq!([1000, 1_000_000].map(|bytes| between_reports(3, bytes).as_millis()), [500, 5000]);
    }

    #[test]
    fn no_wait_is_long() {
        assert_eq!(
            (between_passes(usize::MAX).as_millis(), between_reports(usize::MAX, usize::MAX).as_millis()),
            (500, 10_000)
        );
    }
}
