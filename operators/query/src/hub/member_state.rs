//! Decides for each selected member whether its answer is current, and if not, why.

use std::sync::Arc;

use pennant_api::query::{Mode, Problem, ProblemReason};
use pennant_runtime::{fleet::Member, text};

use super::{assignment::Assignment, stored::StoredMemberQuery};
use crate::{
    answer::{Cause, TEXT_BYTES},
    compile::CompiledResource,
    merge::MemberAnswer,
    table::harmless,
};

pub struct MemberState {
    cluster: String,
    /// The MemberQuery, if what it holds answers this spec, now or earlier.
    member_query: Option<Arc<StoredMemberQuery>>,
    /// Why the member has no current answer.
    not_current: Option<Problem>,
    /// The member is connected, and its answer is still to come.
    pub awaited: bool,
}

/// What one member adds to the status. It has both parts if its answer is stale, or some resource failed.
pub struct Contribution<'a> {
    pub answer: Option<MemberAnswer<'a>>,
    pub problem: Option<Problem>,
}

impl MemberState {
    /// `write_error` is why the hub could not write for this pair.
    pub fn new(
        assignment: &Assignment,
        member: &Member,
        member_query: Option<Arc<StoredMemberQuery>>,
        write_error: Option<&str>,
    ) -> Self {
        let member_query = member_query.filter(|stored| {
            stored.status_revision.as_deref().is_some_and(|revision| assignment.is_revision_of_spec(revision))
        });
        let up_to_date = member_query
            .as_deref()
            .filter(|stored| stored.status_revision.as_deref() == Some(&assignment.revision(member)));
        // With pages, the answer counts once the hub has relayed the page that completes them.
        let delivered = up_to_date
            .filter(|stored| stored.answer.is_some() && stored.page.as_ref().is_none_or(|page| !page.complete));
        // What was answered once is a snapshot, and stays true of its moment when the member goes away.
        let is_final = assignment.spec.mode == Mode::Once && delivered.is_some_and(|stored| stored.ready);

        let cluster = &member.name;
        let see_registration = || format!("see `kubectl describe clusterregistration {cluster}`");
        let mut awaited = false;
        let not_current = if is_final {
            None
        } else if !member.joined || !member.has_namespace {
            Some(problem(cluster, ProblemReason::NotJoined, &format!("it has not joined; {}", see_registration())))
        } else if !member.connected {
            Some(problem(cluster, ProblemReason::Disconnected, &format!("its agent is silent; {}", see_registration())))
        } else if let Some(cause) = write_error {
            Some(problem(cluster, ProblemReason::Error, &format!("the hub cannot write for it: {cause}")))
        } else if let Some(cause) = up_to_date.and_then(|stored| stored.agent_too_old.as_deref()) {
            Some(problem(cluster, ProblemReason::AgentTooOld, cause))
        } else if let Some(stored) = delivered {
            stored.behind.as_deref().map(|cause| problem(cluster, ProblemReason::Pending, cause))
        } else {
            awaited = true;
            Some(problem(cluster, ProblemReason::Pending, "it has not answered yet"))
        };
        Self { cluster: cluster.clone(), member_query, not_current, awaited }
    }

    /// This unpacks a new answer, so it belongs on the worker.
    pub fn contribution(&self, resources: &[CompiledResource]) -> Contribution<'_> {
        let mut contribution = self.read_answer(resources);
        if self.not_current.is_some() {
            contribution.problem = self.not_current.clone();
        }
        // A message may hold a member's own words.
        if let Some(problem) = &mut contribution.problem {
            problem.message = text::bounded(&harmless(&problem.message), TEXT_BYTES);
        }
        contribution
    }

    fn read_answer(&self, resources: &[CompiledResource]) -> Contribution<'_> {
        let cluster = &self.cluster;
        let Some(answer) = self.member_query.as_ref().and_then(|stored| stored.answer.as_ref()) else {
            return Contribution { answer: None, problem: None };
        };
        let summaries = match answer.summaries(cluster, resources) {
            Ok(summaries) => summaries,
            Err(cause) => {
                let refused = problem(cluster, ProblemReason::Error, &format!("its answer is refused, since {cause}"));
                return Contribution { answer: None, problem: Some(refused) };
            }
        };
        let first_failure = summaries.iter().zip(resources).find_map(|(summary, resource)| {
            let failure = summary.failure.as_ref()?;
            let prefix = if resources.len() > 1 { format!("{}: ", resource.spec.result_name()) } else { String::new() };
            Some(problem(cluster, reason(failure.cause), &(prefix + &failure.message)))
        });
        let current = self.not_current.is_none();
        Contribution { answer: Some(MemberAnswer { cluster, answer, summaries, current }), problem: first_failure }
    }
}

fn problem(cluster: &str, reason: ProblemReason, message: &str) -> Problem {
    Problem { cluster: cluster.into(), reason, message: message.into() }
}

fn reason(cause: Cause) -> ProblemReason {
    match cause {
        Cause::Refused | Cause::Forbidden => ProblemReason::Forbidden,
        Cause::NotServed => ProblemReason::NotServed,
        Cause::Error => ProblemReason::Error,
    }
}
