//! Decides when a Work gets its finalizer and when it loses it, and what becomes of one that is in the wrong place.

use std::time::Duration;

use pennant_api::{
    Reason,
    condition::{self, READY},
    names::{MEMBER_NAMESPACE_PREFIX, member_of},
    work::{APPLIED, CLEANUP_FINALIZER, WorkStatus},
};
use pennant_runtime::{
    Conditions, Key, Metadata, Next, Outcome,
    kinds::{NAMESPACE, REGISTRATION, WORK},
};

use super::{
    confirmation,
    step::{Action, LiveWork, Look, NOTHING_TO_DO, Plan, Watched, with_live_work},
};
use crate::work_deletion::WorkDeletion;

/// How long an agent gets to release a Work whose deletion it may no longer be able to answer.
const LAST_CALL: Duration = Duration::from_secs(10);

/// Only a member's Work gets one, since no agent would answer for another.
pub fn add(watched: Watched) -> Plan {
    let add = Plan::Execute(Action::AddFinalizer { is_first: watched.work.finalizers == 0 });
    let Some(member) = member_of(&watched.key.namespace) else { return report_misplaced(watched.key.namespace) };
    if watched.is_registered {
        return add;
    }
    // The watch may not show the registration yet.
    let key = Key::new("", member);
    let then = |registration: Option<_>| match registration {
        Some(_) => add,
        None => report_misplaced(watched.key.namespace),
    };
    Plan::Observe(Look::Metadata(&REGISTRATION, key, Box::new(then)))
}

fn report_misplaced(namespace: String) -> Plan {
    with_live_work(move |LiveWork { metadata, status: before, read_at, .. }| {
        let message = format!(
            "namespace {namespace} belongs to no member; put the Work in {MEMBER_NAMESPACE_PREFIX}NAME, where NAME is \
             the ClusterRegistration of the cluster that should run it"
        );
        let outcome = Outcome::stalled(Reason::InvalidSpec, message);
        let conditions = Conditions::new(&before.conditions, metadata.generation, read_at)
            .record(APPLIED, &outcome)
            .summarize(&outcome);
        if conditions == before.conditions {
            return NOTHING_TO_DO;
        }
        let after = WorkStatus { observed_generation: metadata.generation, conditions, ..WorkStatus::default() };
        Plan::Execute(Action::WriteStatus { uid: metadata.uid, before, after })
    })
}

/// Kubernetes waits five seconds before it empties a namespace, and takes the agent's rights along with the Works.
/// Deleting those first leaves the agent the time to release their objects.
pub fn evacuate(key: Key) -> Plan {
    let namespace = Key::new("", &key.namespace);
    let with_work = |work: Option<Metadata>| {
        let with_namespace = |namespace: Option<Metadata>| match (work, namespace) {
            (Some(work), Some(namespace)) if namespace.is_terminating() => {
                Plan::Execute(Action::Delete { uid: work.uid })
            }
            _ => NOTHING_TO_DO,
        };
        Plan::Observe(Look::Metadata(&NAMESPACE, namespace, Box::new(with_namespace)))
    };
    Plan::Observe(Look::Metadata(&WORK, key, Box::new(with_work)))
}

pub fn finish_deletion(watched: Watched) -> Plan {
    with_live_work(move |work| take_next_step(watched, work))
}

fn take_next_step(watched: Watched, work: LiveWork) -> Plan {
    match WorkDeletion::of(&work.metadata) {
        None => NOTHING_TO_DO,
        Some(WorkDeletion::Unconfirmed) => confirmation::start(watched, work),
        Some(_) if !work.metadata.has_finalizer(CLEANUP_FINALIZER) => NOTHING_TO_DO,
        Some(_) => match time_left_for_agent(&watched, &work) {
            None => NOTHING_TO_DO,
            Some(Duration::ZERO) => {
                let remaining = work.metadata.finalizers_after(CLEANUP_FINALIZER, work.read_at);
                Plan::Execute(Action::RemoveFinalizer { resource_version: work.resource_version, remaining })
            }
            Some(left) => Plan::Wait(Next::After(left)),
        },
    }
}

/// How much longer to wait for the agent, if there is a limit. Without its answer, the objects just stay.
fn time_left_for_agent(watched: &Watched, work: &LiveWork) -> Option<Duration> {
    let has_answered = condition::find(&work.status.conditions, READY).is_some_and(|ready| {
        ready.has_reason(Reason::Removed) && ready.observed_generation == Some(work.metadata.generation)
    });
    let has_an_agent = watched.is_registered && (watched.is_connected || work.status.observed_generation >= 0);
    if has_answered || !has_an_agent {
        return Some(Duration::ZERO);
    }
    let since = watched.namespace_deleted.or(watched.crd_deleted)?;
    Some(LAST_CALL.saturating_sub((work.read_at - since).to_std().unwrap_or_default()))
}
