//! Has the Works of a frozen cluster only report drift, by a field of the policy that every agent knows.

use pennant_api::work::Drift;
use pennant_runtime::Result;

use super::{
    requests::{self, Verb},
    writer::Writer,
};
use crate::{
    member::Member,
    placement::Placement,
    spec,
    work::{self, WorkSummary},
};

/// Whether the Work has yet to learn that its cluster was frozen, or is no longer.
pub fn is_due(member: &Member, work: &WorkSummary) -> bool {
    let is_behind = if member.frozen { work.drift == Drift::Repair } else { work.frozen };
    is_behind && work.policy.is_some() && !work.terminating
}

pub async fn carry_out(writer: &impl Writer, placement: &Placement, member: &Member, work: &WorkSummary) -> Result<()> {
    let drift = if member.frozen { Drift::Report } else { spec::drift_policy(&placement.spec) };
    let Verb::Patch(operations) = requests::set_drift(work, drift, member.frozen).verb else { return Ok(()) };
    writer.patch_work(&work::key(&placement.key, &member.name, work.number), &operations).await
}
