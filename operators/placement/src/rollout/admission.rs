//! Takes the selected clusters through the gates, and says which get a change now.

use super::{
    assessment::Assessment,
    closed_gates::ClosedGates,
    cluster_state::ClusterState,
    gates::{self, Answer, Rollout, Slot, StageWait},
    progress,
    rules::{Marks, Rules},
};
use crate::clock::Millis;

/// Clusters are named by their position among those that were given.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Admissions {
    /// In the order of the clusters.
    pub grants: Vec<Grant>,
    /// The clusters that wait because the rollout has stopped, or has not come to their stage.
    pub shut_out: Vec<usize>,
    /// The clusters that occupy a slot.
    pub holders: Vec<usize>,
    /// Absent if no cluster waits for the change, and no gate is closed.
    pub wait: Option<StageWait>,
    pub closed: ClosedGates,
    /// When that wait ends, if it is a soak.
    pub soak_ends: Option<Millis>,
    pub stalled: bool,
    /// The rollout has reached every connected cluster, and has left none failing.
    pub is_complete: bool,
    pub marks: Marks,
    /// When this changes although nothing else does.
    pub wake: Option<Millis>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grant {
    pub cluster: usize,
    pub takes_slot: bool,
    /// The cluster is failing, and goes before the others.
    pub is_fix: bool,
}

/// The first stage that has not passed its gates.
struct OpenStage {
    index: usize,
    wait: StageWait,
    /// When the wait ends by itself.
    until: Option<Millis>,
}

pub fn admit(states: &[ClusterState], rules: &Rules, marks: Marks, now: Millis) -> Admissions {
    let closed = ClosedGates::new(states, rules, marks);
    let clusters: Vec<_> = states.iter().map(|state| Assessment::of(state, rules, &closed, marks, now)).collect();
    let mut advanced = progress::advance(marks, &clusters);
    // A cluster that a rollback has not reached still has a delivery which nothing has proved.
    if closed.any() || states.iter().any(|state| state.returns && !state.is_updated()) {
        advanced.settled = marks.settled;
    }
    if advanced != marks {
        // The marks decide who holds a slot.
        return admit(states, rules, advanced, now);
    }

    let holders: Vec<_> = (0..clusters.len()).filter(|&index| clusters[index].holds_slot).collect();
    let stalls_at = progress::stalls_at(&clusters, rules);
    let stalled = stalls_at.is_some_and(|at| at <= now);
    let open_stage = open_stage(&clusters, rules, &closed, now);
    let rollout = Rollout {
        rules,
        is_stalled: stalled,
        has_begun: states.iter().any(ClusterState::got_this_revision),
        open_stage: open_stage.as_ref().map(|stage| stage.index),
        free_slots: rules.budget.saturating_sub(holders.len()),
        slots_taken: 0,
        exposed_holders: holders.iter().filter(|&&index| states[index].is_exposed()).count(),
        has_returned: states
            .iter()
            .filter(|state| state.returns && state.connected && !state.frozen)
            .all(|state| state.is_updated() && state.is_available()),
    };
    let (grants, shut_out) = grants(&clusters, rollout);
    let is_complete = !closed.any() && progress::is_complete(marks, &clusters);

    let soak_ends = open_stage.as_ref().and_then(|stage| stage.until);
    let timers = [progress::next_proof(&clusters), stalls_at, soak_ends];
    let wake = timers.into_iter().flatten().filter(|&at| at > now).min();
    let wait = open_stage.map(|stage| stage.wait);
    Admissions { grants, shut_out, is_complete, holders, wait, closed, soak_ends, stalled, marks, wake }
}

fn open_stage(clusters: &[Assessment], rules: &Rules, closed: &ClosedGates, now: Millis) -> Option<OpenStage> {
    if !closed.any() && !clusters.iter().any(|cluster| cluster.state.is_pending()) {
        return None;
    }
    progress::stages(clusters, rules, closed).iter().find_map(|stage| {
        let wait = gates::ask_for_stage(stage, now)?;
        let until = if matches!(wait, StageWait::Soak { .. }) { stage.soak_ends() } else { None };
        Some(OpenStage { index: stage.index, wait, until })
    })
}

/// Also returns the clusters that are shut out.
fn grants(clusters: &[Assessment], mut rollout: Rollout) -> (Vec<Grant>, Vec<usize>) {
    let mut grants = Vec::new();
    let mut shut_out = Vec::new();
    for (index, cluster) in clusters.iter().enumerate().filter(|(_, cluster)| cluster.state.is_pending()) {
        let slot = match gates::ask_for_cluster(cluster, &rollout) {
            Answer::Admit(slot) => slot,
            Answer::Closed => {
                shut_out.push(index);
                continue;
            }
            Answer::Pass | Answer::Wait => continue,
        };
        match slot {
            Slot::Taken => rollout.slots_taken += 1,
            Slot::CarriedOver => rollout.exposed_holders += 1,
            Slot::Spared | Slot::Kept => {}
        }
        let is_fix = cluster.state.is_failing() && !rollout.rules.preview;
        grants.push(Grant { cluster: index, takes_slot: slot != Slot::Spared, is_fix });
    }
    (grants, shut_out)
}
