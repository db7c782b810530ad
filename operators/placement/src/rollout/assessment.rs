//! One cluster in the light of the clock and the marks: whether it has proved its change, or holds a slot.

use super::{
    closed_gates::ClosedGates,
    cluster_state::{ClusterState, Delivery},
    rules::{Marks, Rules},
};
use crate::{clock::Millis, work::Health};

pub struct Assessment<'a> {
    pub state: &'a ClusterState,
    /// When it has, or will have, been available for `minReady`. Absent unless it is available.
    pub proven_at: Option<Millis>,
    pub is_proven: bool,
    /// Its last delivery belongs to a rollout that has not ended well yet.
    pub is_unsettled: bool,
    pub holds_slot: bool,
    /// It waits for an approval, a verification or a maintenance window.
    pub is_held_back: bool,
}

impl<'a> Assessment<'a> {
    pub fn of(state: &'a ClusterState, rules: &Rules, closed: &ClosedGates, marks: Marks, now: Millis) -> Self {
        let is_held_back = state.awaits_window || closed.hold_back(state);
        let Some(delivery) = state.delivery else {
            return Self {
                state,
                proven_at: None,
                is_proven: false,
                is_unsettled: false,
                holds_slot: state.in_doubt,
                is_held_back,
            };
        };
        let proven_at = match delivery.health {
            Health::Available { since } if state.connected => {
                Some(since.max(delivery.at).saturating_add(rules.min_ready))
            }
            _ => None,
        };
        let is_proven = proven_at.is_some_and(|at| at <= now || rules.min_ready == 0);
        let is_unsettled = delivery.at > marks.settled;
        // A slot passes to the next revision, or one bad revision after another would break the whole fleet.
        // It does not where that revision cannot go yet, since the clusters that come first would wait for it for ever.
        let carries_slot_over = state.connected && !state.frozen && !is_held_back && delivery.at > marks.reached;
        let is_suspected = delivery.took_slot && is_unsettled && (delivery.of_this_revision || carries_slot_over);
        // A rollback must come to an end, and what it delivers has worked before.
        let is_given_up = rules.rolls_back && !state.connected && now >= delivery.at.saturating_add(rules.deadline);
        let holds_slot = state.in_doubt || (is_suspected && !is_proven && !is_given_up);
        Self { state, proven_at, is_proven, is_unsettled, holds_slot, is_held_back }
    }

    pub fn took_slot(&self) -> bool {
        self.state.delivery.is_some_and(|delivery| delivery.took_slot)
    }

    /// It shows that the change is good: now, or in a rollout that has ended.
    pub fn vouches(&self) -> bool {
        self.state.is_updated() && ((self.is_proven && !self.state.frozen) || (self.took_slot() && !self.is_unsettled))
    }

    /// It holds a slot, is not available, and has nothing more coming.
    pub fn is_stuck(&self) -> bool {
        self.holds_slot && !self.state.is_pending() && self.proven_at.is_none() && !self.state.in_doubt
    }

    /// When it last moved the present rollout on: by its proof, or else by its delivery.
    pub fn progressed_at(&self) -> Option<Millis> {
        let delivery = self.state.delivery?;
        let is_in_this_rollout = self.is_unsettled && (self.state.is_updated() || self.holds_slot);
        if is_in_this_rollout { Some(self.proven_at.unwrap_or(delivery.at)) } else { None }
    }

    /// Since when it has been failing with all that this revision has for it.
    pub fn failing_since(&self) -> Option<Millis> {
        match self.state.delivery? {
            Delivery { at, of_this_revision: true, health: Health::Failing { since }, .. }
                if self.state.is_updated() =>
            {
                Some(since.max(at))
            }
            _ => None,
        }
    }
}
