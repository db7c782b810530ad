//! Builds a query's status from the states of its members.

use chrono::{DateTime, SubsecRound, Utc};
use pennant_api::{
    Reason,
    query::{Coverage, MultiClusterQueryStatus, Problem},
};
use pennant_runtime::{Conditions, Outcome};

use super::{
    assignment::Assignment,
    conditions::{self, Observed},
    fingerprint::fingerprint,
    fit::fit,
    member_state::MemberState,
    stored::StoredQuery,
};
use crate::{
    answer::Cause,
    merge::{MemberAnswer, MergedResult, merge},
};

pub struct Report {
    pub status: MultiClusterQueryStatus,
    /// Including those for which the status has no room.
    pub all_problems: Vec<Problem>,
}

pub fn stalled(query: &StoredQuery, outcome: &Outcome, now: DateTime<Utc>) -> MultiClusterQueryStatus {
    let conditions = Conditions::new(&query.status.conditions, query.generation, now);
    MultiClusterQueryStatus {
        observed_generation: query.generation,
        conditions: conditions::unanswered(conditions, query.has_expect(), outcome),
        ..Default::default()
    }
}

/// Merges the answers, so call it on the worker.
pub fn answered(
    query: &StoredQuery,
    assignment: &Assignment,
    members: &[MemberState],
    in_grace_period: bool,
    now: DateTime<Utc>,
) -> Report {
    let resources = &*assignment.resources;
    let mut answers = Vec::new();
    let mut problems = Vec::new();
    for member in members {
        let contribution = member.contribution(resources);
        answers.extend(contribution.answer);
        problems.extend(contribution.problem);
    }
    let merged: Vec<_> = (0..resources.len()).map(|index| merge(resources, index, &answers)).collect();
    let selected = members.len();
    let awaited = members.iter().filter(|member| member.awaited).count();

    let mut status = if awaited == 0
        && let Some(mistake) = mistake_in_spec(&answers, &merged)
    {
        stalled(query, &mistake, now)
    } else {
        let observed = Observed {
            selected,
            problems: &problems,
            awaited,
            max_missing: assignment.spec.max_missing,
            in_grace_period,
            resources,
            merged: &merged,
        };
        let conditions = Conditions::new(&query.status.conditions, query.generation, now);
        MultiClusterQueryStatus {
            observed_generation: query.generation,
            conditions: conditions::answered(conditions, &observed),
            results: merged.into_iter().map(|merged| merged.result).collect(),
            ..Default::default()
        }
    };
    status.clusters = Some(Coverage { selected: selected as u64, answered: (selected - problems.len()) as u64 });
    status.problems.clone_from(&problems);
    fit(&mut status);
    status.answered_at = answered_at(query, &status, &answers, now);
    Report { status, all_problems: problems }
}

/// The time stays for as long as the generation and the results do.
fn answered_at(
    query: &StoredQuery,
    status: &MultiClusterQueryStatus,
    answers: &[MemberAnswer],
    now: DateTime<Utc>,
) -> Option<DateTime<Utc>> {
    let before = &query.status;
    let is_unchanged =
        before.observed_generation == query.generation && before.results_fingerprint == fingerprint(&status.results);
    if is_unchanged && before.answered_at.is_some() {
        return before.answered_at;
    }
    let has_answer = answers.iter().flat_map(|answer| answer.summaries).any(|summary| summary.is_answer());
    if has_answer && !status.results.is_empty() { Some(now.trunc_subsecs(0)) } else { None }
}

/// Only members know a resource's scope and columns. What they all say is the query's fault; what one says is its own.
fn mistake_in_spec(answers: &[MemberAnswer], merged: &[MergedResult]) -> Option<Outcome> {
    for (index, merged) in merged.iter().enumerate() {
        let mut failures = answers.iter().filter_map(|answer| answer.summaries.get(index)?.failure.as_ref());
        if !merged.was_found
            && let Some(refusal) = failures.find(|failure| failure.cause == Cause::Refused)
        {
            return Some(Outcome::stalled(Reason::Forbidden, format!("spec.resources[{index}]: {}", refusal.message)));
        }
        if let Some(cause) = &merged.unknown_column {
            return Some(Outcome::stalled(Reason::InvalidSpec, format!("spec.resources[{index}].{cause}")));
        }
    }
    None
}
