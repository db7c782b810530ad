//! All that a plan can ask for: a look, an action, or the end of the pass.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use pennant_manifest::Identity;
use pennant_runtime::{Kind, Metadata, Result};

use super::{
    deletion::Decision,
    pass::{Now, Pass},
    removal::PendingRemoval,
};
use crate::member::model::{
    applied_work::{AppliedWork, AppliedWorkWrite},
    desired::DesiredObject,
    manifest_status::PassResult,
    observed::{DryRun, DryRunResult, HubSync, KindName, ObjectQuery, ObjectRead, Peer, Watched},
    owners::Owner,
    writes::{Apply, ApplyResponse},
};

pub enum Plan {
    Observe(Look),
    Execute(Action),
    /// Only the last write of the AppliedWork and the report are left, and they can wait for other Works' deliveries.
    Trail(Resume),
    Report(PassResult),
}

/// A question that changes nothing. A list of questions gets a list of answers, in the same order.
pub enum Look {
    /// How the member serves each kind, if it does.
    Kinds(Vec<KindName>, Then<Vec<Result<Option<Kind>>>>),
    /// The workloads in these namespaces that have an autoscaler. `None` until the autoscalers have been listed.
    Autoscaled(BTreeSet<String>, Then<Option<HashSet<Arc<Identity>>>>),
    /// What the watches show of these objects. From now on the Work keeps just their kinds watched.
    Watches {
        objects: Vec<Arc<DesiredObject>>,
        wait_for_lists: bool,
        then: Then<Vec<Watched>>,
    },
    /// The objects behind manifests, read live.
    Objects(Vec<ObjectQuery>, Then<Vec<ObjectRead>>),
    DryRuns(Vec<DryRun>, Then<Vec<DryRunResult>>),
    /// Which of these StorageClasses bind a claim only once a pod uses it.
    LateBindingClasses(BTreeSet<String>, Then<BTreeSet<String>>),
    /// The positions in the Work of those of these objects that it has no right to write.
    Unwritable(Vec<Arc<DesiredObject>>, Then<HashSet<usize>>),
    /// All the other Works of the member.
    OtherWorks(Then<Vec<Peer>>),
    /// Whether the agent has all that the hub has now.
    HubSync(Then<HubSync>),
    /// The Work's AppliedWork, as the watch shows it.
    AppliedWork(Then<Option<Arc<AppliedWork>>>),
    /// Every AppliedWork, as the watch shows it.
    AllAppliedWorks(Then<Vec<Arc<AppliedWork>>>),
    /// The metadata of the Work's AppliedWork, read live.
    LiveAppliedWork(Then<Result<Option<Metadata>>>),
}

/// A change to the member. Those in one list are independent, and their results come in the same order.
pub enum Action {
    /// Each is sent only while the watch shows that `owner` is not going.
    Apply { owner: Owner, applies: Vec<Apply>, then: Then<Vec<ApplyResponse>> },
    /// Each object is read, judged and written in one go, so that no deletion rests on a verdict that has had to wait.
    /// There is no decision for one that is gone, or is not the one that the Work had.
    Remove(Vec<PendingRemoval>, Then<Vec<Result<Option<Decision>>>>),
    /// Gives the AppliedWork as it was stored, unless that cannot be read.
    WriteAppliedWork(AppliedWorkWrite, Then<Result<Option<Arc<AppliedWork>>>>),
    /// Orphans its objects, so the garbage collector only removes whatever references to it are left.
    DeleteAppliedWork(Owner, Then<Result<()>>),
}

/// The function that plans on from an answer of type `T`.
pub struct Then<T>(Box<Planner<T>>);

type Planner<T> = dyn FnOnce(&mut Pass, T) -> Plan + Send;

impl<T: Send + 'static> Then<T> {
    pub(super) fn new(planner: impl FnOnce(&mut Pass, T) -> Plan + Send + 'static) -> Self {
        Self(Box::new(planner))
    }

    pub(super) fn plan(self, pass: &mut Pass, answer: T) -> Plan {
        (self.0)(pass, answer)
    }

    pub fn with(self, answer: T) -> Resume {
        Resume::new(|pass| self.plan(pass, answer))
    }
}

/// A pass that has its answer, and can be planned on.
pub struct Resume(Then<()>);

impl Resume {
    pub(super) fn new(planner: impl FnOnce(&mut Pass) -> Plan + Send + 'static) -> Self {
        Self(Then::new(|pass, ()| planner(pass)))
    }

    pub fn plan(self, pass: &mut Pass, now: Now) -> Plan {
        pass.now = now;
        self.0.plan(pass, ())
    }
}
