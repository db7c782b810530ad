//! Words the waits that `dependsOn` causes: for a dependency to arrive, and for dependents to leave.

use std::collections::BTreeSet;

use pennant_api::Reason;
use pennant_runtime::{Outcome, Verdict, text};

use super::input::StatusInput;
use crate::rollout::{KeptForDependents, StageWait, deletion::Dependent};

const NAMES_SHOWN: usize = 5;

/// `None` unless a cluster whose stage has begun waits for a dependency.
pub fn awaiting_dependency(input: &StatusInput, wait: StageWait, progress: &str) -> Option<Outcome> {
    let begun = input.selected.iter().filter(|target| target.state.stage <= wait.stage());
    let waiting: Vec<_> = begun.filter_map(|target| Some((target.name(), target.missing_dependency()?))).collect();
    // What will not come by itself is the more worth telling.
    let (cluster, cause) = waiting.iter().min_by_key(|(_, cause)| cause.verdict == Verdict::Reconciling)?;
    let mut message = format!("{progress}; {cluster} {}", cause.message);
    if waiting.len() > 1 {
        let others = waiting.iter().map(|(name, _)| name).filter(|name| *name != cluster);
        message += &format!(". Also waiting: {}", text::list(others, NAMES_SHOWN));
    }
    Some(Outcome { message, ..**cause })
}

/// The first removal that waits for dependents, with all the clusters that its confirmation covers. One that needs a
/// person comes first.
pub fn removal_held(input: &StatusInput) -> Option<Outcome> {
    let all = &input.removals.kept_for_dependents;
    let first = all.iter().min_by_key(|kept| !kept.hold.is_lasting())?;
    let covered: Vec<_> = all.iter().filter(|kept| kept.hold.token == first.hold.token).collect();
    let clusters = text::list(covered.iter().map(|kept| &kept.cluster), NAMES_SHOWN);
    let dependents = covered.iter().flat_map(|kept| &kept.hold.dependents);
    let message = format!("the Works of {clusters} are kept {}", until(input, first, dependents));
    let verdict = if first.hold.is_lasting() { Verdict::Stalled } else { Verdict::Reconciling };
    Some(Outcome::new(verdict, Reason::RemovalHeld, message))
}

/// The message for one cluster in `problems`.
pub fn kept_for_dependents(input: &StatusInput, kept: &KeptForDependents) -> String {
    format!("keeps its Work {}", until(input, kept, kept.hold.dependents.iter()))
}

fn until<'a>(input: &StatusInput, kept: &KeptForDependents, dependents: impl Iterator<Item = &'a Dependent>) -> String {
    let names: BTreeSet<_> = dependents.map(|dependent| &dependent.name).collect();
    let is_offline = input.targets.get(&kept.cluster).is_some_and(|target| !target.state.connected);
    let advice = if kept.hold.is_lasting() {
        "Remove those first, or take this one out of their dependsOn".into()
    } else if is_offline {
        format!("They leave when {} is back online", kept.cluster)
    } else {
        "They are leaving".to_owned()
    };
    format!(
        "until the placements that depend on this one have left: {}. {advice}; to go ahead regardless: {}",
        text::list(names, 3),
        input.placement.confirm_command(&kept.hold.token),
    )
}
