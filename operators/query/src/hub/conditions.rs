//! Decides a query's conditions: `Complete`, `Satisfied`, and from those `Ready`.

use pennant_api::{
    Amount, Condition, Reason,
    query::{COMPLETE, Problem, ProblemReason, SATISFIED},
};
use pennant_expression::Scope;
use pennant_runtime::{Conditions, Outcome, text};

use crate::{
    compile::{CompiledResource, GROUPS, TOTAL},
    merge::MergedResult,
    shape::CLUSTERS,
};

const NONE_SELECTED: &str = "no cluster is selected; compare spec.clusterSelector, and any annotation \
     pennant.dev/query-clusters of this namespace, with `kubectl get creg --show-labels`";

/// What the conditions rest on.
pub struct Observed<'a> {
    pub selected: usize,
    pub problems: &'a [Problem],
    /// The connected members whose answers are still to come.
    pub awaited: usize,
    pub max_missing: Option<Amount>,
    /// The query is so new that `Satisfied` waits for every connected member, whatever `maxMissing` allows.
    pub in_grace_period: bool,
    pub resources: &'a [CompiledResource],
    pub merged: &'a [MergedResult],
}

/// The condition `Satisfied`.
enum Satisfied {
    /// True or false.
    Known(Outcome),
    Unknown(Outcome),
}

/// The conditions of a query that has no answer to vouch for, for the reason that `outcome` gives.
pub fn unanswered(mut conditions: Conditions, has_expect: bool, outcome: &Outcome) -> Vec<Condition> {
    conditions.record(COMPLETE, outcome);
    if has_expect {
        conditions.unknown(SATISFIED, outcome.reason, &outcome.message);
    }
    conditions.summarize(outcome)
}

pub fn answered(mut conditions: Conditions, observed: &Observed) -> Vec<Condition> {
    let has_expect = observed.resources.iter().any(|resource| resource.expect.is_some());
    if observed.selected == 0 {
        return unanswered(conditions, has_expect, &Outcome::waiting(Reason::NoClusters, NONE_SELECTED));
    }
    let complete = complete(observed);
    conditions.record(COMPLETE, &complete);

    let mut satisfied = None;
    if has_expect {
        match check_expectations(observed, &complete) {
            Satisfied::Known(outcome) => {
                conditions.record(SATISFIED, &outcome);
                satisfied = Some(outcome);
            }
            Satisfied::Unknown(outcome) => {
                conditions.unknown(SATISFIED, outcome.reason, &outcome.message);
                satisfied = Some(outcome);
            }
        }
    }
    conditions.summarize(&ready(observed, complete, satisfied))
}

fn complete(observed: &Observed) -> Outcome {
    let Observed { selected, problems, awaited, .. } = *observed;
    let answered = format!("{} of {} answered", selected - problems.len(), text::count(selected, "cluster"));
    if problems.is_empty() {
        return Outcome::ready(Reason::Answered, answered);
    }
    let reason = if awaited == problems.len() { Reason::Pending } else { Reason::ClustersMissing };
    let missing = problems.iter().map(|problem| format!("{} ({})", problem.cluster, problem.reason.as_str()));
    Outcome::waiting(reason, format!("{answered}; status.problems says why not {}", text::list(missing, 5)))
}

fn ready(observed: &Observed, complete: Outcome, satisfied: Option<Outcome>) -> Outcome {
    let Observed { selected, problems, awaited, .. } = *observed;
    if awaited > 0 {
        return Outcome::reconciling(Reason::Pending, format!("waiting for {}", text::count(awaited, "cluster")));
    }
    // A member whose answer is behind has answered. Only `expect` needs more than that.
    let unanswered = problems.iter().filter(|problem| problem.reason != ProblemReason::Pending).count();
    if unanswered == selected
        && let Some(Problem { cluster, message, .. }) = problems.first()
    {
        return Outcome::waiting(Reason::NoAnswers, format!("no cluster has answered; {cluster}: {message}"));
    }
    match satisfied {
        Some(satisfied) if !satisfied.is_ready() => satisfied,
        _ if complete.is_ready() => complete,
        _ => Outcome::ready(Reason::PartlyAnswered, complete.message),
    }
}

fn check_expectations(observed: &Observed, complete: &Outcome) -> Satisfied {
    let Observed { selected, problems, awaited, resources, merged, .. } = *observed;
    let allowed_missing = observed.max_missing.map_or(0, |amount| amount.of(selected)).min(selected - 1);
    if problems.len() > allowed_missing || (observed.in_grace_period && awaited > 0) {
        return Satisfied::Unknown(complete.clone());
    }
    if let Some(unsound) = resources.iter().zip(merged).find_map(|(resource, merged)| unsound(resource, merged)) {
        return Satisfied::Unknown(unsound);
    }

    let mut unmet = Vec::new();
    for (resource, MergedResult { result, current, .. }) in resources.iter().zip(merged) {
        let (Some(expect), Some(source)) = (&resource.expect, &resource.spec.expect) else { continue };
        let variables = [(TOTAL, current.total), (CLUSTERS, current.clusters), (GROUPS, current.groups)];
        let mut scope = Scope::new();
        for (name, count) in variables {
            scope.set_count(name, count);
        }
        match scope.holds(expect) {
            Ok(true) => {}
            Ok(false) => {
                let used = variables.iter().filter(|(name, _)| expect.uses(name));
                let values: String = used.map(|(name, count)| format!(", {name} is {count}")).collect();
                unmet.push(format!("{}: expected {}{values}", result.name, text::bounded(source.trim(), 200)));
            }
            Err(cause) => {
                let message = format!("{}: expect: {cause}", result.name);
                return Satisfied::Unknown(Outcome::waiting(Reason::ExpressionFailed, message));
            }
        }
    }
    if unmet.is_empty() {
        Satisfied::Known(Outcome::ready(Reason::Satisfied, "every expect holds"))
    } else {
        Satisfied::Known(Outcome::waiting(Reason::NotSatisfied, unmet.join("; ")))
    }
}

/// Why a result's counts cannot be relied on.
fn unsound(resource: &CompiledResource, merged: &MergedResult) -> Option<Outcome> {
    let MergedResult { result, current, unknown_column, .. } = merged;
    let name = &result.name;
    let current_error = if current.errors > 0 { result.first_error.as_ref() } else { None };
    if let Some(cause) = unknown_column.as_ref().or(current_error) {
        return Some(Outcome::waiting(Reason::ExpressionFailed, format!("{name}: {cause}")));
    }
    if result.inexact && resource.expect.is_some() {
        let message = format!("{name} has too many groups to count; group by fewer values");
        return Some(Outcome::waiting(Reason::Inexact, message));
    }
    None
}

#[cfg(test)]
mod tests {
    use chrono::Utc;
    use pennant_api::{condition, query::QueryResult};
    use serde_json::json;

    use super::*;
    use crate::{compile::tests::compiled, merge::CurrentCounts};

    /// `Complete`, `Satisfied` and `Ready`'s reason for `total == 0` on three clusters.
    fn verdict(
        missing: &[ProblemReason],
        max_missing: Amount,
        change: impl FnOnce(&mut MergedResult, &mut bool),
    ) -> String {
        let resources = compiled(json!([{"resource": "pods", "expect": "total == 0"}])).unwrap();
        let problem =
            |reason: &ProblemReason| Problem { cluster: "eu".into(), reason: *reason, message: String::new() };
        let problems: Vec<_> = missing.iter().map(problem).collect();
        let result = QueryResult { first_error: Some("typo".into()), ..QueryResult::default() };
        let (mut merged, mut in_grace_period) =
            (MergedResult { result, current: CurrentCounts::default(), was_found: true, unknown_column: None }, false);
        change(&mut merged, &mut in_grace_period);
        let awaited = missing.iter().filter(|reason| **reason == ProblemReason::Pending).count();
        let max_missing = Some(max_missing);
        let observed = Observed {
            selected: 3,
            problems: &problems,
            awaited,
            max_missing,
            in_grace_period,
            resources: &resources,
            merged: &[merged],
        };
        let conditions = answered(Conditions::new(&[], 1, Utc::now()), &observed);
        let of = |type_| condition::find(&conditions, type_).unwrap();
        format!("{:?} {:?} {}", of(COMPLETE).status, of(SATISFIED).status, of("Ready").reason)
    }

    #[test]
    fn a_gate_passes_only_on_enough_current_and_sound_data() {
        use ProblemReason::{Disconnected, Forbidden, Pending};
        let (none, one) = (Amount::Count(0), Amount::Percent(34));
        assert_eq!(verdict(&[], none, |_, _| ()), "True True Answered");
        assert_eq!(verdict(&[], none, |merged, _| merged.current.total = 1), "True False NotSatisfied");
        assert_eq!(verdict(&[], none, |merged, _| merged.current.errors = 1), "True Unknown ExpressionFailed");
        assert_eq!(verdict(&[], none, |merged, _| merged.result.inexact = true), "True Unknown Inexact");
        assert_eq!(verdict(&[Disconnected], none, |_, _| ()), "False Unknown ClustersMissing");
        assert_eq!(verdict(&[Disconnected], one, |_, _| ()), "False True PartlyAnswered");
        assert_eq!(verdict(&[Disconnected, Forbidden], one, |_, _| ()), "False Unknown ClustersMissing");
        assert_eq!(verdict(&[Disconnected; 3], Amount::Percent(100), |_, _| ()), "False Unknown NoAnswers");
        assert_eq!(verdict(&[Pending], one, |_, in_grace_period| *in_grace_period = true), "False Unknown Pending");
        assert_eq!(verdict(&[Pending], one, |_, _| ()), "False True Pending");
    }
}
