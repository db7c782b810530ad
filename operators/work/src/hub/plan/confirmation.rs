//! Decides whether a Work was deleted on purpose. Only live reads count: a cache may not show the accident yet.

use std::collections::VecDeque;

use pennant_api::names::member_of;
use pennant_runtime::{
    Key, Kind, Metadata,
    kinds::{CRD, NAMESPACE, PLACEMENT, REGISTRATION, WORK},
};

use super::step::{Action, LiveWork, Look, Plan, Registration};

/// An object whose deletion takes Works with it.
struct Dependency {
    kind: &'static Kind,
    name: String,
}

pub fn start(namespace: &str, work: LiveWork) -> Plan {
    if work.is_orphaned {
        return release(work, "it was deleted with --cascade=orphan");
    }
    let Some(member) = member_of(namespace) else { return release(work, "the namespace is no member's") };
    let mut dependencies = VecDeque::from([Dependency { kind: &NAMESPACE, name: namespace.into() }]);
    dependencies
        .extend([&WORK, &REGISTRATION, &PLACEMENT].map(|kind| Dependency { kind: &CRD, name: kind.resource() }));

    // Deleting their CRD is what terminates registrations, so this read must come before that of the CRDs.
    let then = |registration: Option<Registration>| {
        let allows_deleting = |registration: Registration| {
            predates_deletion(&registration.metadata, &work)
                && (!registration.metadata.is_terminating() || registration.follows_work_policy)
        };
        if registration.is_some_and(allows_deleting) {
            check(work, dependencies)
        } else {
            release(work, "the member is leaving")
        }
    };
    Plan::Observe(Look::Registration(member.into(), Box::new(then)))
}

/// Confirms the deletion once every dependency has been found intact.
fn check(work: LiveWork, mut dependencies: VecDeque<Dependency>) -> Plan {
    let Some(Dependency { kind, name }) = dependencies.pop_front() else {
        let LiveWork { metadata, resource_version, .. } = work;
        return Plan::Execute(Action::ConfirmDeletion { uid: metadata.uid, resource_version });
    };
    let key = Key::new("", &name);
    let then = move |found: Option<Metadata>| {
        if found.is_some_and(|found| predates_deletion(&found, &work) && !found.is_terminating()) {
            check(work, dependencies)
        } else {
            release(work, &format!("{} {name} was deleted", kind.kind))
        }
    };
    Plan::Observe(Look::Metadata(kind, key, Box::new(then)))
}

/// Something that is younger than the deletion has been deleted and put back since.
fn predates_deletion(object: &Metadata, work: &LiveWork) -> bool {
    work.metadata.deletion_timestamp.is_some_and(|deleted| object.creation_timestamp <= deleted)
}

fn release(LiveWork { metadata, resource_version, .. }: LiveWork, cause: &str) -> Plan {
    Plan::Execute(Action::OrderRelease { uid: metadata.uid, resource_version, cause: cause.into() })
}
