//! Builds the status of a placement that is live, deleted or invalid.

use pennant_api::{
    Reason,
    placement::{ClusterCounts, PlacementStatus},
    work::{APPLIED, AVAILABLE},
};
use pennant_runtime::{Conditions, Error, Outcome, placements, text};

use super::{
    counts::{Counts, omitted},
    gates,
    input::StatusInput,
    order, problems,
    ready::{self, Readiness},
    rollback, stages,
};
use crate::{
    clock::{Millis, Now},
    placement::Placement,
    revision::Revision,
    rollout::{self, Handover},
    spec::Spec,
    team::{Allowed, Grant},
};

const MAX_UNREADABLE: usize = 100;
const BEING_DELETED: &str = "it is being deleted; to keep it, delete it again with --cascade=orphan, and then apply it";

pub struct Report {
    pub status: PlacementStatus,
    /// When the next pass is due although nothing has changed.
    pub wake: Option<Millis>,
}

impl Report {
    pub fn wake_by(&mut self, at: Option<Millis>) {
        self.wake = [self.wake, at].into_iter().flatten().min();
    }
}

pub fn report(input: &StatusInput) -> Report {
    match input.spec {
        Some(spec) => of_live(input, spec),
        None => of_deleted(input),
    }
}

/// For a spec that is invalid, or beyond what a team may ask for.
pub fn of_refused_spec(placement: &Placement, cause: &Outcome, grant: &Grant, now: Now) -> Report {
    let mut status =
        PlacementStatus { allowed_clusters: allowed_clusters(grant), ..without_clusters(placement, cause, now) };
    if grant.clusters == Allowed::Nothing {
        status = PlacementStatus {
            clusters: Some(ClusterCounts::default()),
            picked: Vec::new(),
            stages: Vec::new(),
            problems: Vec::new(),
            problems_omitted: None,
            ..status
        };
    }
    Report { status, wake: None }
}

fn allowed_clusters(grant: &Grant) -> Option<String> {
    grant.clusters.selector().map(ToString::to_string)
}

/// For a placement whose passes keep ending early, on a call to the API server.
pub fn of_failure(placement: &Placement, error: &Error, now: Now) -> Report {
    let outcome = Outcome::reconciling(Reason::ReadFailed, format!("{error}; trying again"));
    Report { status: without_clusters(placement, &outcome, now), wake: None }
}

/// Puts a rollback on record. The next pass, which that write brings about, begins it.
pub fn of_new_rollback(placement: &Placement, revision: &Revision, now: Now) -> Report {
    let history = &revision.history;
    let outcome = history.rollback.as_ref().map(|rollback| rollback::rolled_back(placement, rollback, "is on its way"));
    let mut status =
        outcome.map_or_else(|| placement.status.clone(), |outcome| without_clusters(placement, &outcome, now));
    status.revision = history.newest().map(|entry| entry.revision.clone());
    status.history.clone_from(&history.entries);
    status.rollback.clone_from(&history.rollback);
    Report { status, wake: Some(now.millis()) }
}

fn of_live(input: &StatusInput, spec: &Spec) -> Report {
    let before = &input.placement.status;
    let generation = input.placement.metadata.generation;
    let counts = Counts::of(&input.selected);
    let Readiness { outcome, wake } = ready::of(input, spec, &counts);

    let mut conditions = Conditions::new(&before.conditions, generation, input.now.utc);
    let on_all_connected = |count: usize, reason: Reason, adjective: &str| {
        let connected = text::count(counts.connected, "connected cluster");
        let counts_others = reason == Reason::Available && input.revision.restored.is_none();
        let others = if counts_others { counts.note_on_earlier_revisions() } else { String::new() };
        let message = format!("the revision is {adjective} on {count} of {connected}{others}");
        let holds = count > 0 && count == counts.connected;
        if holds { Outcome::ready(reason, message) } else { Outcome::waiting(outcome.reason, message) }
    };
    conditions.record(APPLIED, &on_all_connected(counts.applied, Reason::Applied, "applied"));
    conditions.record(AVAILABLE, &on_all_connected(counts.done, Reason::Available, "available"));

    let problems = problems::of(input);
    let gaps = &input.revision.gaps;
    let status = PlacementStatus {
        observed_generation: generation,
        conditions: conditions.summarize(&outcome),
        revision: input.revision.hash().or(before.revision.as_deref()).map(str::to_owned),
        digest: input.plan.gates.digest.clone(),
        history: input.revision.history.entries.clone(),
        rollback: input.revision.history.rollback.clone(),
        charts: before.charts.clone(),
        clusters: Some(counts.shown),
        picked: input.scope.picks.clusters.clone(),
        allowed_clusters: allowed_clusters(&input.scope.grant),
        stages: stages::of(input, spec),
        problems: problems.listed,
        problems_omitted: problems.omitted,
        unreadable_kinds: gaps.iter().take(MAX_UNREADABLE).map(|gap| gap.name.clone()).collect(),
        unreadable_kinds_omitted: omitted(gaps.len(), MAX_UNREADABLE),
        rollout: input.plan.record.clone(),
        removal: input.guard.record.clone(),
        sources: input.revision.sources.clone(),
    };
    let verdict = rollout::next_verdict(spec, input.targets, input.plan, input.now.millis());
    let timers = [wake, verdict, input.plan.admissions.wake, input.guard.gathering_until];
    Report { status, wake: timers.into_iter().flatten().min() }
}

fn of_deleted(input: &StatusInput) -> Report {
    let outcome = match order::removal_held(input) {
        Some(held) => Outcome { message: format!("{BEING_DELETED}. Meanwhile {}", held.message), ..held },
        None => Outcome::reconciling(Reason::Deleting, deletion_message(input)),
    };
    let problems = problems::of(input);
    let status = PlacementStatus {
        problems: problems.listed,
        problems_omitted: problems.omitted,
        ..without_clusters(input.placement, &outcome, input.now)
    };
    Report { status, wake: input.removals.grace_ends }
}

fn deletion_message(input: &StatusInput) -> String {
    if input.removals.grace_ends.is_some() {
        return "waiting 10 s for a placement that takes the objects over; to keep them as they are, delete this one \
                again with --cascade=orphan"
            .into();
    }
    let left = input.targets.not_cleaned_up();
    let clusters = text::list(left.iter().map(|target| target.name()), 5);
    if let Some(refusal) = left.iter().find_map(|target| target.write_problem()) {
        format!("removing the Works of {clusters}: {}", refusal.message)
    } else if let Some((cluster, hook)) = problems::failed_delete_hooks(input).first() {
        let name = placements::arguments(&input.placement.key);
        format!(
            "removing the Works of {clusters} ({cluster}: {}). Run `pennant retry {name}`, or keep the objects with \
                 policy.deletion: None",
            hook.message
        )
    } else if let Some(handover @ Handover { cluster, successor, .. }) = input.removals.handovers.first() {
        format!("keeping Works until placement {successor} has reached {cluster}{}", handover.advice())
    } else if let Some(deferred) = gates::deferred_removal(input) {
        format!("keeping the Works of {clusters}: {deferred}")
    } else {
        format!("removing the Works of {clusters}")
    }
}

/// The status of a placement that does not look at how its clusters fare.
fn without_clusters(placement: &Placement, outcome: &Outcome, now: Now) -> PlacementStatus {
    let generation = placement.metadata.generation;
    let mut conditions = Conditions::new(&placement.status.conditions, generation, now.utc);
    conditions.unknown(APPLIED, outcome.reason, "");
    conditions.unknown(AVAILABLE, outcome.reason, "");
    let conditions = conditions.summarize(outcome);
    PlacementStatus { observed_generation: generation, conditions, ..placement.status.clone() }
}
