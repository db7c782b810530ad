//! What a spec says about the pace of its rollouts, and how far past ones got.

use chrono::{DateTime, Utc};
use pennant_api::placement::{RolloutRecord, Stage};

use crate::{
    clock::{Millis, millis},
    spec::Spec,
};

#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// A source is at fault, so there is nothing to deliver.
    pub held: bool,
    pub suspended: bool,
    pub preview: bool,
    /// The content is an earlier revision's.
    pub rolls_back: bool,
    /// How many slots there are: `maxUnavailable` as a count.
    pub budget: usize,
    pub min_ready: Millis,
    pub deadline: Millis,
    /// One for each stage, the last of which holds the unmatched clusters.
    pub soaks: Vec<Millis>,
    /// One for each stage of the spec. Empty if no approval or verification applies.
    pub stages: Vec<StageRules>,
    pub has_failed_verification: bool,
}

impl Rules {
    pub fn new(spec: &Spec, has_content: bool, selected: usize) -> Self {
        let rollout = &spec.fields.rollout;
        let soak = |stage: &Stage| stage.soak.as_ref().map_or(0, |soak| millis(soak.get()));
        Self {
            held: !has_content,
            suspended: spec.fields.suspend,
            preview: spec.fields.policy.preview,
            rolls_back: false,
            budget: rollout.max_unavailable.of(selected).max(1),
            min_ready: millis(rollout.min_ready.get()),
            deadline: millis(rollout.progress_deadline.get()),
            soaks: rollout.stages.iter().map(soak).chain([0]).collect(),
            ..Self::default()
        }
    }
}

/// What one stage of the spec asks for, and has been granted.
#[derive(Clone, Copy, Debug, Default)]
pub struct StageRules {
    pub lacks_approval: bool,
    pub verifies: bool,
    /// The last delivery that its `verify` has passed.
    pub verified_through: Millis,
}

/// How far past rollouts got, by the dates of their deliveries. Zero is never.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    /// A cluster that fails since a delivery up to here takes no slot from the next revision: the others were fine.
    pub reached: Millis,
    /// A delivery up to here is no longer suspected of anything.
    pub settled: Millis,
}

impl Marks {
    pub fn of(record: &RolloutRecord) -> Self {
        let mark = |time: Option<DateTime<Utc>>| time.map_or(0, |time| time.timestamp_millis());
        Self { reached: mark(record.reached_through), settled: mark(record.settled_through) }
    }

    pub fn store_in(self, record: &mut RolloutRecord) {
        let time = |mark: Millis| if mark > 0 { DateTime::from_timestamp_millis(mark) } else { None };
        record.reached_through = time(self.reached);
        record.settled_through = time(self.settled);
    }
}
