//! What is remembered of a write to a cluster's Works that failed.

use pennant_runtime::Outcome;

use crate::{clock::Millis, work::ClusterWorks};

pub struct WriteFailure {
    pub retry_at: Millis,
    /// How many there have been in a row.
    pub count: u32,
    /// The API server would not have it, so the cluster should not wait in line for a slot until the retry.
    pub is_refusal: bool,
    /// Absent while the failure is routine.
    pub outcome: Option<Outcome>,
    pub doubt: Option<Doubt>,
}

/// An unanswered delivery, which can take effect for as long as its Work stays at this version.
#[derive(Clone)]
pub struct Doubt {
    pub number: u32,
    /// Absent if the Work was to be created.
    pub resource_version: Option<Box<str>>,
    pub until: Millis,
}

impl WriteFailure {
    /// Ends the doubt once the write can no longer take effect.
    pub fn review_doubt(&mut self, works: &ClusterWorks, now: Millis) {
        self.doubt.take_if(|doubt| {
            let resource_version = works.get(doubt.number).map(|work| &work.resource_version);
            doubt.until <= now || doubt.resource_version.as_ref() != resource_version
        });
    }

    /// When the cluster must be looked at again although nothing has happened.
    pub fn wake(&self, now: Millis) -> Option<Millis> {
        let doubt_ends = self.doubt.as_ref().map(|doubt| doubt.until);
        [Some(self.retry_at), doubt_ends].into_iter().flatten().find(|&at| at > now)
    }
}
