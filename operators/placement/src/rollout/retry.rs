//! Passes `pennant retry` on to Works, and `deletion: None` to deleted ones that a failed hook may keep.

use pennant_api::{Reason, work::Removal};

use super::input::PassInput;
use crate::{
    member::Member,
    spec,
    work::{ClusterWorks, WorkSummary},
};

/// What a cluster's first Work should have as `workload.retry`. Taking the annotation away is no retry, so the Work
/// then keeps its value.
pub fn wanted<'a>(input: &PassInput<'a>, member: &Member, works: &'a ClusterWorks) -> Option<&'a str> {
    let helm = works.get(0).map(|work| &work.helm);
    // A chart that has left the placement may still have delete hooks to run.
    let has_hooks = input.content?.takes_retries() || helm.is_some_and(|helm| !helm.dropped.is_empty());
    // An agent holds on to its undo even if the field is taken away.
    let may_be_undone = input.spec.is_some_and(|spec| spec.fields.rollout.undo_if_cut_off.is_some())
        || works.iter().any(|work| work.problem_with(Reason::CutOff).is_some());
    if !(has_hooks || may_be_undone) || !member.features.has("workload.retry") {
        return None;
    }
    input.placement.retry.as_deref().or_else(|| helm?.retry.as_deref())
}

pub fn is_due(input: &PassInput, member: &Member, works: &ClusterWorks) -> bool {
    // A Work CRD that drops the policy drops this too.
    let first = works.get(0).filter(|work| work.policy.is_some());
    first.zip(wanted(input, member, works)).is_some_and(|(work, wanted)| work.helm.retry.as_deref() != Some(wanted))
}

/// What a terminating Work has yet to be told.
pub struct Nudge<'a> {
    pub work: &'a WorkSummary,
    pub retry: Option<&'a str>,
    /// Its objects are to be released.
    pub releases: bool,
}

pub fn nudges<'a>(input: &PassInput<'a>, works: &'a ClusterWorks) -> Vec<Nudge<'a>> {
    // The hooks are in the first Work. Any other that goes by itself was surplus, and is under the policy `prune`.
    if !works.terminating().any(|work| work.number == 0 && work.helm.may_run_hooks()) {
        return Vec::new();
    }
    let policy =
        input.spec.map_or_else(|| spec::deletion_policy(&input.placement.spec), |spec| spec.fields.policy.deletion);
    let nudge = |work: &'a WorkSummary| {
        let known = work.helm.annotated_retry.as_deref().or(work.helm.retry.as_deref());
        Nudge {
            work,
            retry: input.placement.retry.as_deref().filter(|&retry| work.number == 0 && Some(retry) != known),
            releases: policy == Removal::None && work.deletion != Removal::None && work.policy.is_some(),
        }
    };
    works.terminating().map(nudge).filter(|nudge| nudge.retry.is_some() || nudge.releases).collect()
}
