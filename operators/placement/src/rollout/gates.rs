//! The rules that a change must pass on its way to a cluster, in the order in which they are asked.
//!
//! A new rule is one function, and one entry in one of the two lists: [`STAGE_GATES`] if it keeps the stages after one
//! waiting, [`CLUSTER_GATES`] if it holds back single clusters. What it needs from the spec goes in `Rules`, and what
//! it needs to know of a cluster in `ClusterState`. A wait that ends by itself also needs a timer in `admission`, and a
//! reason in `status::ready`. Changes of policy and removals do not pass the gates, and neither does a frozen cluster,
//! whose need is `Blocked`.

use super::{assessment::Assessment, cluster_state::Need, progress::StageProgress, rules::Rules};
use crate::clock::Millis;

/// What a stage must pass before the next one begins. The first gate that names a wait decides.
const STAGE_GATES: &[StageGate] = &[approval, windows, all_delivered, one_available, verify, soak];

/// What a cluster that needs a change must pass. The first gate that does not answer `Pass` decides.
const CLUSTER_GATES: &[ClusterGate] = &[
    held_revision,
    suspend,
    preview,
    rollback,
    dependencies,
    closed_gates,
    failed_verification,
    failed_and_retried,
    progress_deadline,
    broken_by_unfinished_rollout,
    stages,
    // The budget comes last, so that a cluster which waits for anything else takes no slot.
    budget,
];

type StageGate = fn(&StageProgress, Millis) -> Option<StageWait>;
type ClusterGate = fn(&Assessment, &Rollout) -> Answer;

/// What the later stages wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StageWait {
    Approval {
        stage: usize,
    },
    /// All that is left of the stage are clusters outside their maintenance windows.
    Window {
        stage: usize,
    },
    Clusters {
        stage: usize,
    },
    /// None of the stage's clusters can show that the change is good.
    NoneAvailable {
        stage: usize,
    },
    Verify {
        stage: usize,
    },
    Soak {
        stage: usize,
    },
}

impl StageWait {
    pub fn stage(self) -> usize {
        match self {
            Self::Approval { stage }
            | Self::Window { stage }
            | Self::Clusters { stage }
            | Self::NoneAvailable { stage }
            | Self::Verify { stage }
            | Self::Soak { stage } => stage,
        }
    }
}

pub enum Answer {
    /// The gate has nothing against the cluster. Ask the next one.
    Pass,
    Wait,
    /// It waits because the rollout has stopped, or has not come this far. If it is new, it gets the last complete
    /// revision meanwhile.
    Closed,
    /// The cluster gets the change now, whatever later gates would say.
    Admit(Slot),
}

/// What a cluster that is admitted does to the budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// It takes none.
    Spared,
    /// It keeps the one that it holds.
    Kept,
    /// It brings the one that it holds from an earlier revision to this one.
    CarriedOver,
    Taken,
}

/// The rollout as a whole, as the cluster gates see it.
pub struct Rollout<'a> {
    pub rules: &'a Rules,
    pub is_stalled: bool,
    /// Some cluster has been given this revision.
    pub has_begun: bool,
    /// The first stage that has not passed its gates. Absent if all have.
    pub open_stage: Option<usize>,
    /// The slots that no cluster held when the pass began.
    pub free_slots: usize,
    /// How many of those this pass has given out so far.
    pub slots_taken: usize,
    /// How many clusters hold a slot for this very revision.
    pub exposed_holders: usize,
    /// Every connected cluster that a rollback takes back has returned, and is available.
    pub has_returned: bool,
}

/// What keeps the stages after this one waiting, if anything.
pub fn ask_for_stage(stage: &StageProgress, now: Millis) -> Option<StageWait> {
    STAGE_GATES.iter().find_map(|gate| gate(stage, now))
}

pub fn ask_for_cluster(cluster: &Assessment, rollout: &Rollout) -> Answer {
    let mut answers = CLUSTER_GATES.iter().map(|gate| gate(cluster, rollout));
    answers.find(|answer| !matches!(answer, Answer::Pass)).unwrap_or(Answer::Wait)
}

fn approval(stage: &StageProgress, _now: Millis) -> Option<StageWait> {
    stage.closed.awaits_approval.then_some(StageWait::Approval { stage: stage.index })
}

fn windows(stage: &StageProgress, _now: Millis) -> Option<StageWait> {
    (stage.awaits_window && !stage.is_moving).then_some(StageWait::Window { stage: stage.index })
}

/// Every connected cluster of the stage has the change, and none holds a slot.
fn all_delivered(stage: &StageProgress, _now: Millis) -> Option<StageWait> {
    if stage.is_busy { Some(StageWait::Clusters { stage: stage.index }) } else { None }
}

/// At least one cluster of the stage has been available with the change for `minReady`.
fn one_available(stage: &StageProgress, _now: Millis) -> Option<StageWait> {
    if stage.is_vouched_for && !stage.closed.lacks_witness {
        None
    } else if stage.last_proof.is_some() {
        Some(StageWait::Clusters { stage: stage.index })
    } else {
        Some(StageWait::NoneAvailable { stage: stage.index })
    }
}

/// The stage's `verify` has passed since its last delivery. `verification` runs it.
fn verify(stage: &StageProgress, _now: Millis) -> Option<StageWait> {
    stage.closed.unverified.map(|_| StageWait::Verify { stage: stage.index })
}

/// The stage's `soak` has passed since its last cluster proved the change.
fn soak(stage: &StageProgress, now: Millis) -> Option<StageWait> {
    if stage.soak_ends().is_some_and(|end| now < end) { Some(StageWait::Soak { stage: stage.index }) } else { None }
}

/// While a source is at fault there is nothing to deliver.
fn held_revision(_cluster: &Assessment, rollout: &Rollout) -> Answer {
    if rollout.rules.held { Answer::Wait } else { Answer::Pass }
}

fn suspend(_cluster: &Assessment, rollout: &Rollout) -> Answer {
    if rollout.rules.suspended { Answer::Wait } else { Answer::Pass }
}

/// A preview changes nothing, so it needs no pacing.
fn preview(_cluster: &Assessment, rollout: &Rollout) -> Answer {
    if rollout.rules.preview { Answer::Admit(Slot::Spared) } else { Answer::Pass }
}

/// A rollback passes no later gate but the budget. A cluster that never had the failed revision may still be behind, or
/// lack a new password. It keeps to its window, and waits for the others, since that password may be what failed.
fn rollback(cluster: &Assessment, rollout: &Rollout) -> Answer {
    let state = cluster.state;
    let follows_later = state.awaits_dependency || state.awaits_window || (!state.is_new && !rollout.has_returned);
    if !rollout.rules.rolls_back {
        Answer::Pass
    } else if state.returns && !state.is_available() {
        admit_as_it_stands(cluster)
    } else if !state.returns && follows_later {
        Answer::Wait
    } else {
        budget(cluster, rollout)
    }
}

/// Not even a fix goes ahead of what it depends on. The cluster still counts as waiting for the change, so its stage
/// does not end without it.
fn dependencies(cluster: &Assessment, _rollout: &Rollout) -> Answer {
    if cluster.state.awaits_dependency { Answer::Wait } else { Answer::Pass }
}

/// Not even a fix or a retry passes a missing approval, an unfinished verification or a closed window.
fn closed_gates(cluster: &Assessment, _rollout: &Rollout) -> Answer {
    if cluster.is_held_back { Answer::Closed } else { Answer::Pass }
}

/// A revision that has failed its verification goes no further. Corrected values still reach the clusters that have it.
fn failed_verification(cluster: &Assessment, rollout: &Rollout) -> Answer {
    if rollout.rules.has_failed_verification && !cluster.state.got_this_revision() {
        Answer::Closed
    } else {
        Answer::Pass
    }
}

/// A retry brings a failing cluster nothing that it does not have.
fn failed_and_retried(cluster: &Assessment, _rollout: &Rollout) -> Answer {
    if cluster.state.need == Need::Retry && cluster.state.is_failing() {
        admit_as_it_stands(cluster)
    } else {
        Answer::Pass
    }
}

/// A stalled revision goes no further. Corrected values, or a revision that mends only some of the failing clusters,
/// may still reach those.
fn progress_deadline(cluster: &Assessment, rollout: &Rollout) -> Answer {
    if !rollout.is_stalled {
        Answer::Pass
    } else if cluster.state.is_failing() && (!rollout.has_begun || cluster.state.got_this_revision()) {
        admit_as_it_stands(cluster)
    } else {
        Answer::Closed
    }
}

/// A cluster that the last rollout broke gets the next revision first, whatever its stage.
fn broken_by_unfinished_rollout(cluster: &Assessment, _rollout: &Rollout) -> Answer {
    if cluster.state.is_failing() && cluster.is_unsettled && cluster.took_slot() {
        admit_as_it_stands(cluster)
    } else {
        Answer::Pass
    }
}

/// A cluster waits until the stages before its own have passed [`STAGE_GATES`].
fn stages(cluster: &Assessment, rollout: &Rollout) -> Answer {
    if rollout.open_stage.is_some_and(|open| cluster.state.stage > open) { Answer::Closed } else { Answer::Pass }
}

/// At most `maxUnavailable` clusters have a change that they have not yet proved.
fn budget(cluster: &Assessment, rollout: &Rollout) -> Answer {
    if cluster.holds_slot && cluster.state.is_exposed() {
        Answer::Admit(Slot::Kept)
    } else if cluster.holds_slot {
        // A cluster that returns with the slot of an earlier revision may be one holder too many.
        if rollout.exposed_holders < rollout.rules.budget { Answer::Admit(Slot::CarriedOver) } else { Answer::Wait }
    } else if cluster.state.is_failing() && rollout.free_slots > 0 {
        // It was failing for reasons of its own, so the change risks nothing there.
        Answer::Admit(Slot::Spared)
    } else if rollout.slots_taken < rollout.free_slots {
        Answer::Admit(Slot::Taken)
    } else {
        Answer::Wait
    }
}

fn admit_as_it_stands(cluster: &Assessment) -> Answer {
    Answer::Admit(if cluster.holds_slot { Slot::Kept } else { Slot::Spared })
}
