use std::sync::Arc;

use pennant_api::{
    Reason,
    work::{AppliedResource, Difference, Drift, Origin, Policy, Takeover},
};
use pennant_manifest::health::Health;
use pennant_runtime::{Kind, kinds::CONFIG_MAP};
use pennant_store::refusal;
use serde_json::{Value, json};

use super::{
    absent,
    decision::{Change, ObjectDecision, ObjectInput, Undecided},
    present,
};
use crate::member::health::ObjectHealth;
use crate::member::model::{
    desired::DesiredObject,
    field_managers::Reach,
    fixtures::{config_map, desired, owner},
    observed::{DryRunResult, JobTraces, LiveObject, Watched},
    owners::Owner,
    summary::{Summary, applied_digest},
};

struct Case {
    desired: Arc<DesiredObject>,
    owner: Owner,
    policy: Policy,
    entry: Option<AppliedResource>,
    watched: Watched,
    dry_run: Option<DryRunResult>,
}

impl Case {
    fn of(desired: Arc<DesiredObject>) -> Self {
        let policy = Policy::default();
        Self { desired, owner: owner("w"), policy, entry: None, watched: Watched::default(), dry_run: None }
    }

    fn config_map() -> Self {
        Self::of(desired(&CONFIG_MAP, config_map("a")))
    }

    fn expiring_job() -> Self {
        let spec = json!({"ttlSecondsAfterFinished": 0});
        let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "a"}, "spec": spec});
        Self::of(desired(&Kind::namespaced("batch", "v1", "Job", "jobs"), job)).applied_before(Origin::Created)
    }

    fn applied_before(mut self, origin: Origin) -> Self {
        self.entry = Some(AppliedResource {
            uid: Some("1".into()),
            origin: Some(origin),
            manifest_digest: Some(self.desired.manifest.digest.clone()),
            object_digest: Some(applied_digest(&ours("1"), &[])),
            ..Default::default()
        });
        self
    }

    fn input(&self) -> ObjectInput<'_> {
        let Self { desired, owner, policy, entry, watched, dry_run } = self;
        ObjectInput { desired, policy, owner: Some(owner), entry: entry.as_ref(), watched, dry_run: dry_run.as_ref() }
    }

    fn absent(&self, last_health: Option<Health>) -> ObjectDecision {
        absent::decide(
            &self.input(),
            &JobTraces { last_health: last_health.map(ObjectHealth::Is), applied_works: Vec::new() },
        )
        .ok()
        .unwrap()
    }

    fn present(&self, object: Value) -> Result<ObjectDecision, Undecided> {
        present::decide(&self.input(), &LiveObject::new(object, |_| None))
    }
}

fn written_by(manager: &str, value: &str) -> Value {
    let entry = json!({"manager": manager, "operation": "Apply", "fieldsV1": {"f:data": {"f:a": {}}}});
    json!({"kind": "ConfigMap", "metadata": {"uid": "1", "managedFields": [entry]}, "data": {"a": value}})
}

fn ours(value: &str) -> Value {
    let mut object = written_by("pennant", value);
    object["metadata"]["ownerReferences"] = json!([owner("w").reference()]);
    object
}

fn differs() -> Option<DryRunResult> {
    let difference = Difference { path: "/data/a".into(), live: Some("2".into()), wanted: Some("1".into()) };
    Some(DryRunResult { diff: vec![difference], ..DryRunResult::default() })
}

/// The reason of a decision that writes nothing.
fn left(decision: &ObjectDecision) -> Option<Reason> {
    match &decision.change {
        Change::None(result) => Some(result.outcome.reason),
        _ => None,
    }
}

#[test]
fn an_adopted_object_that_is_created_anew_stays_adopted() {
    let decision = Case::config_map().applied_before(Origin::Adopted).absent(None);
    assert!(matches!(decision.change, Change::Create) && decision.is_repair);
    assert_eq!(decision.entry.unwrap().origin, Some(Origin::Adopted));
}

#[test]
fn a_deleted_object_is_only_reported_under_drift_report() {
    let mut case = Case::config_map().applied_before(Origin::Created);
    case.policy.drift = Drift::Report;
    assert_eq!(left(&case.absent(None)), Some(Reason::Drifted));
}

#[test]
fn a_preview_does_not_mind_a_missing_namespace() {
    let mut case = Case::config_map();
    case.policy.preview = true;
    case.dry_run = Some(DryRunResult::of_error(Some(refusal(404, "namespaces \"a\" not found"))));
    assert_eq!(left(&case.absent(None)), Some(Reason::Preview));
}

#[test]
fn a_job_that_expired_is_not_run_again() {
    let decision = Case::expiring_job().absent(Some(Health::Healthy));
    assert_eq!(left(&decision), Some(Reason::Applied));
    assert_eq!(decision.entry.unwrap().finished.as_deref(), Some("Complete"));
}

#[test]
fn a_job_that_vanished_unseen_is_not_run_again() {
    assert_eq!(Case::expiring_job().absent(None).entry.unwrap().finished.as_deref(), Some("Unknown"));
}

#[test]
fn a_job_that_was_deleted_while_it_ran_is_run_again() {
    assert!(matches!(Case::expiring_job().absent(Some(Health::Progressing(String::new()))).change, Change::Create));
}

#[test]
fn a_job_that_the_watch_still_shows_is_waited_for() {
    let mut case = Case::expiring_job();
    case.watched.summary = Some(Arc::new(Summary::of(&ours("1"), None)));
    assert_eq!(left(&case.absent(None)), Some(Reason::Progressing));
}

#[test]
fn a_takeover_records_the_origin_and_the_previous_manager() {
    let decision = Case::config_map().present(written_by("helm", "2")).ok().unwrap();
    assert!(matches!(decision.change, Change::Update { reach: Reach::Takeover, .. }));
    let entry = decision.entry.unwrap();
    assert_eq!(entry.origin, Some(Origin::Adopted));
    assert_eq!(entry.previous_manager.unwrap().name, "helm");
}

#[test]
fn an_object_as_it_was_applied_is_left_alone() {
    let decision = Case::config_map().applied_before(Origin::Created).present(ours("1")).ok().unwrap();
    assert_eq!(left(&decision), Some(Reason::Applied));
}

#[test]
fn a_changed_object_is_repaired() {
    let decision = Case::config_map().applied_before(Origin::Created).present(ours("2")).ok().unwrap();
    assert!(matches!(decision.change, Change::Update { reach: Reach::Drift, .. }) && decision.is_repair);
}

#[test]
fn a_changed_object_is_only_reported_under_drift_report() {
    let mut case = Case { dry_run: differs(), ..Case::config_map().applied_before(Origin::Created) };
    case.policy.drift = Drift::Report;
    assert_eq!(left(&case.present(ours("2")).ok().unwrap()), Some(Reason::Drifted));
}

#[test]
fn if_no_diff_asks_for_a_dry_run_and_goes_by_its_answer() {
    let mut case = Case::config_map();
    case.policy.takeover = Takeover::IfNoDiff;
    assert!(matches!(case.present(written_by("helm", "2")), Err(Undecided::NeedsDryRun(_))));
    case.dry_run = differs();
    assert_eq!(left(&case.present(written_by("helm", "2")).ok().unwrap()), Some(Reason::Differs));
    case.dry_run = Some(DryRunResult::default());
    assert_eq!(left(&case.present(written_by("helm", "1")).ok().unwrap()), None);
}

#[test]
fn a_preview_tells_of_a_refusal() {
    let mut case = Case::config_map();
    case.policy.preview = true;
    case.dry_run = differs().map(|result| DryRunResult { error: Some(refusal(422, "field is immutable")), ..result });
    assert_eq!(left(&case.present(written_by("helm", "2")).ok().unwrap()), Some(Reason::Immutable));
}
