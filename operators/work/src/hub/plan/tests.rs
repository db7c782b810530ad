use std::{collections::HashMap, time::Duration};

use chrono::{DateTime, Utc};
use pennant_api::{
    Reason,
    condition::{self, READY},
    names::PLACEMENT_LABEL,
    work::{CLEANUP_FINALIZER, CONFIRMED_ANNOTATION, HANDOVER_CAUSE, UNWANTED_SINCE_ANNOTATION, WorkStatus},
};
use pennant_runtime::{Conditions, Key, Metadata, Next, Outcome};

use super::*;

const NAMESPACE: &str = "pennant-member-m1";

fn at(second: u64) -> DateTime<Utc> {
    DateTime::UNIX_EPOCH + Duration::from_secs(second)
}

/// A hub at second 100, where all that `changed` does not name is present and old.
struct Hub {
    work: Metadata,
    status: WorkStatus,
    is_orphaned: bool,
    is_watch_behind: bool,
    follows_work_policy: bool,
    latest_deletion: Option<DateTime<Utc>>,
    disconnected_since: Option<DateTime<Utc>>,
    changed: HashMap<&'static str, Option<Metadata>>,
}

#[derive(Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "patterns cannot look into a box")]
enum End {
    Acts(Action),
    Waits(Next),
}

impl Hub {
    fn with_new_work() -> Self {
        Self {
            work: Metadata { uid: "1".into(), generation: 2, ..Metadata::default() },
            status: WorkStatus::default(),
            is_orphaned: false,
            is_watch_behind: false,
            follows_work_policy: false,
            latest_deletion: None,
            disconnected_since: None,
            changed: HashMap::new(),
        }
    }

    fn with_work() -> Self {
        let mut hub = Self::with_new_work();
        hub.work.finalizers.push(CLEANUP_FINALIZER.into());
        hub
    }

    fn with_deleted_work() -> Self {
        let mut hub = Self::with_work();
        hub.work.deletion_timestamp = Some(at(80));
        hub
    }

    fn with_confirmed_deletion() -> Self {
        let mut hub = Self::with_deleted_work();
        hub.work.annotations.insert(CONFIRMED_ANNOTATION.into(), "1".into());
        hub
    }

    fn and(mut self, name: &'static str, metadata: Option<Metadata>) -> Self {
        self.changed.insert(name, metadata);
        self
    }

    fn metadata(&self, name: &str) -> Option<Metadata> {
        match name {
            "work" => Some(self.work.clone()),
            _ => self.changed.get(name).cloned().unwrap_or(Some(Metadata::default())),
        }
    }

    fn plan(&self) -> End {
        let mut plan = start(Watched {
            key: Key::new(NAMESPACE, "work"),
            work: WorkSummary {
                is_ready: condition::is_true(&self.status.conditions, READY),
                ..WorkSummary::of(&self.work)
            },
            is_registered: self.metadata("m1").is_some() && !self.is_watch_behind,
            is_connected: false,
            namespace_deleted: self.metadata(NAMESPACE).and_then(|namespace| namespace.deletion_timestamp),
            crd_deleted: None,
            disconnected_since: self.disconnected_since,
            latest_deletion: self.latest_deletion,
            now: at(100),
        });
        let Self { is_orphaned, follows_work_policy, .. } = *self;
        loop {
            plan = match plan {
                Plan::Observe(Look::Work(then)) => then(Some(LiveWork {
                    metadata: self.work.clone(),
                    resource_version: "7".into(),
                    status: self.status.clone(),
                    is_orphaned,
                    releases_all: false,
                    read_at: at(100),
                })),
                Plan::Observe(Look::Registration(name, then)) => {
                    then(self.metadata(&name).map(|metadata| Registration { metadata, follows_work_policy }))
                }
                Plan::Observe(Look::Metadata(_, key, then)) => then(self.metadata(&key.name)),
                Plan::Observe(Look::Claims(_, then)) => then(None),
                Plan::Execute(action) => return End::Acts(action),
                Plan::Wait(next) => return End::Waits(next),
            };
        }
    }
}

fn terminating_since(second: u64) -> Option<Metadata> {
    Some(Metadata { deletion_timestamp: Some(at(second)), ..Metadata::default() })
}

fn confirms() -> End {
    End::Acts(Action::ConfirmDeletion { uid: "1".into(), resource_version: "7".into() })
}

fn releases(cause: &str) -> End {
    End::Acts(Action::OrderRelease { uid: "1".into(), resource_version: "7".into(), cause: cause.into() })
}

fn lets_go() -> End {
    End::Acts(Action::RemoveFinalizer { resource_version: "7".into(), remaining: Vec::new() })
}

fn removed_at_generation(generation: i64) -> WorkStatus {
    let conditions = Conditions::new(&[], generation, at(95)).summarize(&Outcome::waiting(Reason::Removed, ""));
    WorkStatus { conditions, ..WorkStatus::default() }
}

#[test]
fn a_members_work_gets_the_finalizer_even_if_the_watch_is_behind() {
    let hub = Hub { is_watch_behind: true, ..Hub::with_new_work() };
    assert_eq!(hub.plan(), End::Acts(Action::AddFinalizer { is_first: true }));
}

#[test]
fn a_misplaced_work_is_told_so_once() {
    let mut hub = Hub::with_new_work().and("m1", None);
    let End::Acts(Action::WriteStatus { after, .. }) = hub.plan() else { panic!("no status") };
    assert!(after.conditions[0].has_reason(Reason::InvalidSpec));
    hub.status = after;
    assert_eq!(hub.plan(), End::Waits(Next::AwaitChange));
}

#[test]
fn a_work_is_deleted_ahead_of_its_namespace() {
    let hub = Hub::with_work().and(NAMESPACE, terminating_since(99));
    assert_eq!(hub.plan(), End::Acts(Action::Delete { uid: "1".into() }));
}

#[test]
fn a_deletion_of_the_work_alone_is_confirmed() {
    assert_eq!(Hub::with_deleted_work().plan(), confirms());
}

#[test]
fn an_orphaning_deletion_releases() {
    let hub = Hub { is_orphaned: true, ..Hub::with_deleted_work() };
    assert_eq!(hub.plan(), releases("it was deleted with --cascade=orphan"));
}

#[test]
fn a_leaving_member_keeps_its_objects() {
    assert_eq!(Hub::with_deleted_work().and("m1", terminating_since(70)).plan(), releases("the member is leaving"));
}

#[test]
fn a_leaving_member_may_follow_the_works_policy() {
    let hub = Hub { follows_work_policy: true, ..Hub::with_deleted_work() };
    assert_eq!(hub.and("m1", terminating_since(70)).plan(), confirms());
}

#[test]
fn a_deleted_crd_is_an_accident() {
    let hub = Hub::with_deleted_work().and("clusterresourceplacements.pennant.dev", None);
    assert_eq!(hub.plan(), releases("CustomResourceDefinition clusterresourceplacements.pennant.dev was deleted"));
}

#[test]
fn a_namespace_that_was_put_back_since_is_an_accident() {
    let young = Metadata { creation_timestamp: at(95), ..Metadata::default() };
    let hub = Hub::with_deleted_work().and(NAMESPACE, Some(young));
    assert_eq!(hub.plan(), releases(&format!("Namespace {NAMESPACE} was deleted")));
}

#[test]
fn the_finalizer_goes_once_the_agent_has_answered() {
    assert_eq!(Hub { status: removed_at_generation(2), ..Hub::with_confirmed_deletion() }.plan(), lets_go());
}

#[test]
fn an_answer_about_another_generation_does_not_count() {
    let hub = Hub { status: removed_at_generation(1), ..Hub::with_confirmed_deletion() };
    assert_eq!(hub.plan(), End::Waits(Next::AwaitChange));
}

#[test]
fn a_work_that_no_agent_has_seen_is_not_waited_for() {
    let status = WorkStatus { observed_generation: -1, ..WorkStatus::default() };
    assert_eq!(Hub { status, ..Hub::with_confirmed_deletion() }.plan(), lets_go());
}

#[test]
fn the_agent_gets_ten_seconds_once_the_namespace_is_going() {
    let since = |second| Hub::with_confirmed_deletion().and(NAMESPACE, terminating_since(second)).plan();
    assert_eq!(since(96), End::Waits(Next::After(Duration::from_secs(6))));
    assert_eq!(since(90), lets_go());
}

fn waits(seconds: u64) -> End {
    End::Waits(Next::After(Duration::from_secs(seconds)))
}

#[test]
fn a_deletion_waits_for_the_registration_to_follow_it() {
    let mut hub = Hub::with_deleted_work();
    hub.work.deletion_timestamp = Some(at(96));
    assert_eq!(hub.plan(), waits(7));
}

#[test]
fn a_deletion_waits_while_others_follow_it_but_not_for_ever() {
    let mut hub = Hub { latest_deletion: Some(at(99)), ..Hub::with_deleted_work() };
    assert_eq!(hub.plan(), waits(2));
    hub.work.deletion_timestamp = Some(at(60));
    assert_eq!(hub.plan(), confirms());
}

#[test]
fn a_live_placements_work_is_handed_over_unless_the_placement_deleted_it() {
    let mut hub = Hub::with_deleted_work();
    hub.work.labels.insert(PLACEMENT_LABEL.into(), "shop".into());
    assert_eq!(hub.plan(), releases(HANDOVER_CAUSE));
    hub.work.annotations.insert(UNWANTED_SINCE_ANNOTATION.into(), at(79).to_rfc3339());
    assert_eq!(hub.plan(), confirms());
}

#[test]
fn a_work_whose_placement_is_gone_is_like_any_other() {
    let mut hub = Hub::with_deleted_work().and("shop", None);
    hub.work.labels.insert(PLACEMENT_LABEL.into(), "shop".into());
    assert_eq!(hub.plan(), confirms());
}

#[test]
fn an_offline_members_work_loses_ready_once_but_not_for_a_blink() {
    let conditions = Conditions::new(&[], 2, at(1)).summarize(&Outcome::ready(Reason::Available, ""));
    let mut hub = Hub { status: WorkStatus { conditions, ..WorkStatus::default() }, ..Hub::with_work() };
    hub.disconnected_since = Some(at(95));
    assert_eq!(hub.plan(), waits(5));
    hub.disconnected_since = Some(at(90));
    let End::Acts(Action::SetConditions { conditions, .. }) = hub.plan() else { panic!("no status") };
    assert!(conditions[0].has_reason(Reason::Disconnected) && !condition::is_true(&conditions, READY));
    hub.status.conditions = conditions;
    assert_eq!(hub.plan(), End::Waits(Next::AwaitChange));
}
