//! What the pacing of a rollout knows about one selected cluster.

use crate::{clock::Millis, work::Health};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClusterState {
    pub stage: usize,
    pub connected: bool,
    pub need: Need,
    pub delivery: Option<Delivery>,
    /// A write went unanswered, and may yet take effect.
    pub in_doubt: bool,
    /// It needs a change, and a placement in `dependsOn` is not far enough there.
    pub awaits_dependency: bool,
    /// A rollback takes it back from a later revision.
    pub returns: bool,
    /// It has no Works, not even a preview.
    pub is_new: bool,
    /// Its need is then `Nothing` or `Blocked`.
    pub frozen: bool,
    /// It needs a change, and is outside its maintenance windows. That goes by the clock, so each plan sets it.
    pub awaits_window: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Need {
    /// Its Works hold what they should.
    Nothing,
    Delivery,
    /// A delivery that changes nothing but the value of `pennant retry`.
    Retry,
    /// It cannot be given what it should have, such as when its patch fails.
    #[default]
    Blocked,
}

/// The last change to a cluster's manifests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Delivery {
    pub at: Millis,
    /// False if the cluster was failing already, so that the change is not to blame for it.
    pub took_slot: bool,
    pub of_this_revision: bool,
    pub health: Health,
}

impl ClusterState {
    pub fn is_updated(&self) -> bool {
        self.need == Need::Nothing
    }

    /// It can be given a change, and needs one.
    pub fn is_pending(&self) -> bool {
        self.connected && matches!(self.need, Need::Delivery | Need::Retry)
    }

    /// Its last delivery was of this revision. Its labels or values may have changed since.
    pub fn got_this_revision(&self) -> bool {
        self.delivery.is_some_and(|delivery| delivery.of_this_revision)
    }

    /// It runs this revision, or may be running it.
    pub fn is_exposed(&self) -> bool {
        self.in_doubt || self.is_updated() || self.got_this_revision()
    }

    pub fn is_available(&self) -> bool {
        self.connected && matches!(self.health(), Some(Health::Available { .. }))
    }

    pub fn is_failing(&self) -> bool {
        matches!(self.health(), Some(Health::Failing { .. }))
    }

    pub fn is_unreported(&self) -> bool {
        self.health() == Some(Health::Unreported)
    }

    fn health(&self) -> Option<Health> {
        self.delivery.map(|delivery| delivery.health)
    }
}
