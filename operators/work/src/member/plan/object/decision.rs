//! What goes into the decision for one manifest, and what comes out.

use std::sync::Arc;

use pennant_api::{
    Reason,
    work::{AppliedResource, Policy},
};
use pennant_runtime::{Error, Outcome};
use serde_json::Value;

use crate::member::model::{
    apply_result::ApplyResult,
    desired::DesiredObject,
    field_managers::Reach,
    observed::{DryRun, DryRunResult, Watched},
    owners::Owner,
};

pub struct ObjectInput<'a> {
    pub desired: &'a Arc<DesiredObject>,
    pub policy: &'a Policy,
    /// The Work's AppliedWork, once it has one.
    pub owner: Option<&'a Owner>,
    pub entry: Option<&'a AppliedResource>,
    pub watched: &'a Watched,
    /// The answer, if an earlier try at this decision asked for a dry run.
    pub dry_run: Option<&'a DryRunResult>,
}

pub struct ObjectDecision {
    pub change: Change,
    pub live: Option<Arc<Value>>,
    /// What the inventory must hold before the change is made.
    pub entry: Option<AppliedResource>,
    /// The manifest was applied before, so a change undoes drift.
    pub is_repair: bool,
}

pub enum Change {
    /// Nothing is to be written.
    None(ApplyResult),
    Create,
    Update {
        co_owners: Vec<Owner>,
        reach: Reach,
    },
    /// The object is deleted, and created anew.
    Recreate {
        co_owners: Vec<Owner>,
    },
}

pub enum Undecided {
    NeedsDryRun(DryRun),
    Failed(Error),
}

pub fn previewed(message: &str) -> Outcome {
    Outcome::waiting(Reason::Preview, message)
}

pub fn drifted(how: &str) -> Outcome {
    Outcome::stalled(
        Reason::Drifted,
        format!("it was {how}; undo that, or set policy.drift to Repair, or unfreeze a frozen cluster"),
    )
}
