//! Waits for losses that arrive one by one, so that a hold covers them all.

use crate::clock::Millis;

/// A trickle of losses must not keep everything else from the clusters for ever.
const LONGEST: Millis = 30_000;

/// What is kept between passes.
#[derive(Default)]
pub struct Gathering {
    count: usize,
    began_at: Millis,
    latest_at: Millis,
}

impl Gathering {
    /// Returns when the gathering ends, unless it has: once no more has been lost for `quiet`.
    pub fn observe(&mut self, lost: usize, quiet: Millis, now: Millis) -> Option<Millis> {
        if lost > self.count {
            if self.count == 0 || now >= self.latest_at + quiet {
                self.began_at = now;
            }
            self.latest_at = now;
        }
        self.count = lost;
        let ends = (self.latest_at + quiet).min(self.began_at + LONGEST);
        if lost > 0 && now < ends { Some(ends) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_further_loss_prolongs_the_wait_up_to_a_limit() {
        let mut gathering = Gathering::default();
        let ends: Vec<_> = (0..9).map(|step| gathering.observe(step + 1, 5000, step as Millis * 4000)).collect();
        assert_eq!((ends[0], ends[1], ends[7], ends[8]), (Some(5000), Some(9000), Some(LONGEST), None));
    }
}
