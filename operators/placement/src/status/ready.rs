//! Says in one reason and one message how a live placement stands.

use pennant_api::{
    Condition, Reason,
    condition::{self, READY, RECONCILING},
    team::PLACE_CLUSTERS_ANNOTATION,
};
use pennant_runtime::{Outcome, Verdict, text};

use super::{
    counts::Counts,
    gates, grouping,
    input::StatusInput,
    order,
    problems::{self, Cause, Description, Slot},
    rollback,
};
use crate::{
    clock::{Millis, millis},
    rollout::{Need, StageWait, TargetCluster, deletion::Hold},
    spec::Spec,
};

const NAMES_SHOWN: usize = 5;
const CAUSES_SHOWN: usize = 3;
/// The first cause is shown whole.
const FURTHER_CAUSE_BYTES: usize = 250;

pub struct Readiness {
    pub outcome: Outcome,
    /// When it changes although nothing else does.
    pub wake: Option<Millis>,
}

impl From<Outcome> for Readiness {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, wake: None }
    }
}

/// The first state that applies is the one that `Ready` shows.
pub fn of(input: &StatusInput, spec: &Spec, counts: &Counts) -> Readiness {
    let admissions = &input.plan.admissions;
    let outcome = if let Some(hold) = &input.guard.hold {
        removal_held(input, hold)
    } else if let Some(held) = order::removal_held(input).filter(|held| held.verdict == Verdict::Stalled) {
        held
    } else if let Some(rolled_back) = rollback::outcome(input, spec, counts) {
        rolled_back
    } else if let Some(hold) = &input.revision.hold {
        Outcome { message: format!("holding the last revision: {}", hold.message), ..*hold }
    } else if input.selected.is_empty() {
        input
            .scope
            .picks
            .shortfall
            .clone()
            .filter(|_| input.scope.withheld == 0)
            .unwrap_or_else(|| no_clusters(input, spec))
    } else if spec.fields.policy.preview {
        let message =
            "nothing is applied; each cluster's Work says what would happen. Unset policy.preview to roll out";
        Outcome::waiting(Reason::Preview, message)
    } else if let Some(outcome) = gates::overriding(input, spec, counts, &progress(counts)) {
        outcome
    } else if counts.connected > 0 && counts.done == counts.connected && admissions.wait.is_none() {
        available_or_short(input, counts)
    } else if admissions.stalled {
        deadline_exceeded(input, spec, counts)
    } else if counts.connected == 0 && counts.frozen == 0 {
        let clusters = names_with_cause(&input.selected, Slot::None);
        Outcome::waiting(Reason::NoClusterConnected, format!("none of the selected clusters is connected: {clusters}"))
    } else if let Some(wait) = admissions.wait {
        return rolling_out(input, spec, wait, &progress(counts));
    } else {
        nothing_to_deliver(input, counts)
    };
    outcome.into()
}

fn removal_held(input: &StatusInput, Hold { token, clusters, gone, total }: &Hold) -> Outcome {
    let clusters = text::list(clusters, NAMES_SHOWN);
    let command = input.placement.confirm_command(token);
    let message = format!(
        "{gone} of {total} clusters stopped matching, so the Works of {clusters} are kept. Restore the labels or the \
         selector, or remove them with: {command}"
    );
    Outcome::stalled(Reason::RemovalHeld, message)
}

fn no_clusters(input: &StatusInput, spec: &Spec) -> Outcome {
    if let Some(withheld) = withheld(input) {
        let message = format!("{withheld}; select other clusters, or ask the administrator to check it");
        return Outcome::stalled(Reason::Forbidden, message);
    }
    let message = match spec.fields.cluster_selector.to_string().as_str() {
        "" => "no cluster is registered; add one with `pennant join`".into(),
        selector => format!("no cluster matches {selector}; see `kubectl get creg --show-labels`"),
    };
    Outcome::waiting(Reason::NoClusters, message)
}

/// A team is not told the names.
fn withheld(input: &StatusInput) -> Option<String> {
    let allowed = input.scope.grant.clusters.selector().filter(|_| input.scope.withheld > 0)?.to_string();
    let clusters = text::count(input.scope.withheld, "matching cluster");
    Some(format!(
        "the namespace's {PLACE_CLUSTERS_ANNOTATION} is the label selector {allowed:?}, which leaves out {clusters}"
    ))
}

fn available_or_short(input: &StatusInput, counts: &Counts) -> Outcome {
    let available = available(input, counts);
    match &input.scope.picks.shortfall {
        Some(shortfall) => {
            Outcome { message: format!("{}, but {}", available.message, shortfall.message), ..*shortfall }
        }
        None => available,
    }
}

fn available(input: &StatusInput, counts: &Counts) -> Outcome {
    let revision = input.revision;
    let mut message = format!("available on {}", text::count(counts.done, "cluster"));
    let offline = input.selected.len() - counts.connected - counts.frozen;
    for (count, state) in [(offline, "offline"), (counts.frozen, "frozen")] {
        if count > 0 {
            message += &format!("; {count} more {state}, see problems");
        }
    }
    let leaving =
        input.targets.iter().filter(|target| target.is_leaving() && input.guard.recorded_at(target.name()).is_some());
    let leaving = text::list(leaving.map(TargetCluster::name), NAMES_SHOWN);
    if !leaving.is_empty() {
        message += &format!("; no longer selected, and being removed from: {leaving}");
    }
    if let Some(withheld) = withheld(input) {
        message += &format!("; {withheld}");
    }
    if let Some(label) = input.spec.and_then(|spec| spec.fields.pick.as_ref()?.spread_by.as_ref())
        && !input.selected.iter().any(|target| target.assignment.member.labels.contains_key(label))
    {
        message += &format!("; no picked cluster has the label {label} of spec.pick.spreadBy");
    }
    if revision.content.as_ref().is_some_and(|content| content.is_empty()) {
        message += "; the placement has no objects to deliver";
    }
    if let Some((cluster, _)) = problems::failed_delete_hooks(input).first() {
        message += &format!("; a hook keeps it from leaving {cluster}, see problems");
    }
    if !revision.gaps.is_empty() {
        let unreadable = text::list(revision.gaps.iter().map(|gap| &gap.name), 3);
        message += &format!("; not copied, since unreadable: {unreadable}");
    }
    if let Some(content) = revision.content.as_ref().filter(|content| !content.hooks.is_empty()) {
        let hooks = text::list(content.hooks.iter().map(|hook| &hook.identity), 3);
        message += &format!("; left out, as Helm hooks: {hooks} (hooks: true runs them)");
    }
    for note in revision.content.iter().flat_map(|content| content.idle_override_notes()).take(NAMES_SHOWN) {
        message += &format!("; {note}");
    }
    for (index, stage) in input.spec.iter().flat_map(|spec| spec.fields.rollout.stages.iter().enumerate()) {
        if stage.has_gate() && !input.selected.iter().any(|target| target.state.stage == index) {
            message += &format!("; stage {} has no cluster, so its gates are skipped", stage.name);
        }
    }
    Outcome::ready(Reason::Available, message)
}

fn deadline_exceeded(input: &StatusInput, spec: &Spec, counts: &Counts) -> Outcome {
    let culprits = if input.plan.admissions.holders.is_empty() {
        input.selected.iter().copied().filter(|target| is_updated_but_unavailable(target)).collect()
    } else {
        holders(input).filter(|target| !target.state.is_available()).collect::<Vec<_>>()
    };
    let message = format!(
        "the rollout has stopped, since for {} the revision has not become available on {}. Fix or revert it; {}",
        spec.fields.rollout.progress_deadline,
        names_with_cause(&culprits, Slot::Overdue),
        progress(counts),
    );
    Outcome::stalled(Reason::ProgressDeadlineExceeded, message)
}

/// Some cluster waits for the change, or some gate is closed.
fn rolling_out(input: &StatusInput, spec: &Spec, wait: StageWait, progress: &str) -> Readiness {
    if spec.fields.suspend {
        return Outcome::waiting(Reason::Suspended, format!("{progress}; unset spec.suspend to go on")).into();
    }
    if let Some(outcome) = order::awaiting_dependency(input, wait, progress) {
        return outcome.into();
    }
    let stages = &spec.fields.rollout.stages;
    let name =
        |stage: usize| stages.get(stage).map_or("the last stage".into(), |stage| format!("stage {}", stage.name));
    match wait {
        StageWait::Approval { stage } => gates::awaiting_approval(input, spec, stage, progress).into(),
        StageWait::Window { stage } => gates::awaiting_window(input, stage, progress).into(),
        StageWait::Verify { stage } => gates::verifying(input, spec, stage, progress).into(),
        StageWait::Clusters { .. } if stages.is_empty() => Outcome::reconciling(Reason::RollingOut, progress).into(),
        StageWait::Clusters { stage } => {
            Outcome::reconciling(Reason::RollingOut, format!("{progress}; at {}", name(stage))).into()
        }
        StageWait::Soak { stage } => {
            Outcome::reconciling(Reason::Soaking, format!("{progress}; {} is soaking", name(stage))).into()
        }
        StageWait::NoneAvailable { stage } => {
            let message =
                format!("{progress}; no cluster of {} is available to try the revision; see problems", name(stage));
            let wake = stage_unavailable_until(input, spec);
            let verdict = if wake.is_some() { Verdict::Reconciling } else { Verdict::Stalled };
            Readiness { outcome: Outcome::new(verdict, Reason::StageUnavailable, message), wake }
        }
    }
}

/// When waiting for an unavailable stage is overdue, unless it is already. No delivery dates this wait, so the
/// status does.
fn stage_unavailable_until(input: &StatusInput, spec: &Spec) -> Option<Millis> {
    let now = input.now.millis();
    let stored = |type_| condition::find(&input.placement.status.conditions, type_);
    let is_of_this_wait = |condition: &Condition| {
        condition.has_reason(Reason::StageUnavailable)
            && condition.observed_generation == Some(input.placement.metadata.generation)
    };
    let since = match stored(RECONCILING) {
        Some(reconciling) if is_of_this_wait(reconciling) && stored(READY).is_some_and(is_of_this_wait) => {
            if !reconciling.is_true() {
                return None;
            }
            reconciling.last_transition_time.timestamp_millis()
        }
        _ => now,
    };
    let overdue_at = since.saturating_add(millis(spec.fields.rollout.progress_deadline.get()));
    if now < overdue_at { Some(overdue_at) } else { None }
}

/// Every cluster has the change or cannot be given it, and some are not available.
fn nothing_to_deliver(input: &StatusInput, counts: &Counts) -> Outcome {
    let progress = progress(counts);
    let unavailable: Vec<_> =
        input.selected.iter().copied().filter(|target| is_updated_but_unavailable(target)).collect();
    let names = names_with_cause(&unavailable, Slot::None);
    let is_on_its_way =
        holders(input).any(is_updated_but_unavailable) || unavailable.iter().any(|target| target.state.is_unreported());
    if is_on_its_way {
        Outcome::reconciling(Reason::RollingOut, format!("{progress}; waiting for {names}"))
    } else if counts.blocked > 0 {
        blocked(input)
    } else {
        Outcome::reconciling(Reason::Unavailable, format!("{progress}, but not on {names}"))
    }
}

/// The first cluster that cannot be given the revision lends its reason and its verdict.
fn blocked(input: &StatusInput) -> Outcome {
    let is_blocked =
        |target: &&TargetCluster| target.state.connected && !target.state.frozen && target.state.need == Need::Blocked;
    let blocked: Vec<_> = input.selected.iter().copied().filter(is_blocked).collect();
    let message = format!("the revision cannot be given to {}", names_with_cause(&blocked, Slot::None));
    match blocked.iter().find_map(|target| describe(target, Slot::None)) {
        Some(Description::OfHub(cause)) => Outcome { message, ..cause },
        _ => Outcome::reconciling(Reason::RollingOut, message),
    }
}

fn progress(counts: &Counts) -> String {
    let connected = text::count(counts.connected, "connected cluster");
    format!("this revision is available on {} of {connected}{}", counts.done, counts.note_on_earlier_revisions())
}

fn holders<'a>(input: &StatusInput<'a>) -> impl Iterator<Item = &'a TargetCluster> {
    input.plan.admissions.holders.iter().filter_map(|&index| input.selected.get(index).copied())
}

fn is_updated_but_unavailable(target: &TargetCluster) -> bool {
    target.state.connected && target.state.is_updated() && !target.is_available()
}

fn describe(target: &TargetCluster, slot: Slot) -> Option<Description<'_>> {
    Cause::of(target, slot).map(|cause| cause.describe(target.name()))
}

/// `a, b and 7 more (a, c and 5 more: a cause; b, d: another)`, or with `each:` if they all have the same.
fn names_with_cause(targets: &[&TargetCluster], slot: Slot) -> String {
    let names = text::list(targets.iter().map(|target| target.name()), NAMES_SHOWN);
    let causes = targets.iter().filter_map(|target| Some((target.name(), Cause::of(target, slot)?)));
    let mut groups = grouping::by_key(causes, |(_, cause)| cause.shared_words()).into_iter();
    let describe = |group: &[(&str, Cause)], bytes| {
        let (first, cause) = group.first()?;
        let is_all = group.len() > 1 && group.len() == targets.len();
        let who = if is_all { "each".into() } else { text::list(group.iter().map(|(name, _)| name), 2) };
        Some(format!("{who}: {}", text::bounded(cause.describe(first).message(), bytes)))
    };
    let Some(first) = groups.next().and_then(|group| describe(&group, usize::MAX)) else { return names };
    let mut others = groups.filter(|group| group.iter().any(|(_, cause)| cause.shared_words().is_some()));
    let shown = others.by_ref().take(CAUSES_SHOWN - 1).filter_map(|group| describe(&group, FURTHER_CAUSE_BYTES));
    let mut causes: Vec<_> = [first].into_iter().chain(shown).collect();
    causes.extend(others.next().map(|_| "see problems for more causes".into()));
    format!("{names} ({})", causes.join("; "))
}
