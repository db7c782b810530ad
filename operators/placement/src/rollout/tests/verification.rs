//! A stage's `verify`, pass by pass.

use std::sync::Arc;

use serde_json::json;

use crate::{
    fixtures::at,
    history::Progress,
    rollout::{GateInput, Plan, plan, progress, scene::Scene},
    verify::{Answer, VerifyQuery},
    work::{Health, WorkSummary},
};

const START: i64 = 1000;
const SOAK: i64 = 60;
const FAILS_AT: i64 = START + SOAK + 600;

/// Only the status and the query last from one pass to the next, as if the hub restarted each time.
struct Story {
    scene: Scene,
    query: Option<Arc<VerifyQuery>>,
    digest: &'static str,
}

impl Story {
    /// The canary is available with the change, and has been asked.
    fn new() -> Self {
        let verify = json!({"resources": [{"resource": "pods", "expect": "total == 0"}]});
        let selector = json!({"matchLabels": {"name": "canary"}});
        let stage = json!({"name": "canary", "clusterSelector": selector, "soak": "1m", "verify": verify});
        let mut scene = Scene::new(json!({"rollout": {"stages": [stage]}}));
        scene.add("canary", [scene.current_work()]);
        scene.add("prod", [scene.outdated_work()]);
        let mut story = Self { scene, query: None, digest: "first" };
        assert!(!story.goes_on(START));
        story
    }

    fn pass(&mut self, seconds: i64) -> Plan {
        self.scene.now = at(seconds);
        let gates = GateInput { digest: Some(self.digest.into()), query: Ok(self.query.clone()), ..Default::default() };
        let plan = plan(&self.scene.input(), &self.scene.targets, gates);
        self.scene.placement.status.rollout = plan.record.clone();
        let wanted = plan.verifying.as_ref().map(|verifying| verifying.query.clone());
        if wanted.is_some() && self.query.as_ref().is_none_or(|query| query.spec != wanted) {
            self.query = Some(Arc::new(VerifyQuery { uid: String::new(), spec: wanted, answer: Answer::awaited() }));
        }
        plan
    }

    fn goes_on(&mut self, seconds: i64) -> bool {
        !self.pass(seconds).updates.is_empty()
    }

    fn answer(&mut self, answer: Answer) -> &mut Self {
        let spec = self.query.as_ref().unwrap().spec.clone();
        self.query = Some(Arc::new(VerifyQuery { uid: String::new(), spec, answer }));
        self
    }

    fn satisfied_since(&mut self, seconds: i64) -> &mut Self {
        self.answer(Answer::Satisfied { since: seconds * 1000 })
    }

    fn soak_ends(&mut self, seconds: i64) -> Option<i64> {
        self.pass(seconds).verifying.unwrap().soak_ends.map(|end| end / 1000)
    }

    /// `None` unless the revision has failed.
    fn may_roll_back(&mut self, seconds: i64) -> Option<bool> {
        let plan = self.pass(seconds);
        match progress(&self.scene.spec, &self.scene.targets, &plan, 0, seconds * 1000) {
            Progress::Failed { may_roll_back, .. } => Some(may_roll_back),
            _ => None,
        }
    }
}

#[test]
fn it_passes_on_an_answer_that_was_asked_for_after_the_soak() {
    let mut story = Story::new();
    let soaking = story.satisfied_since(START).pass(START + 1);
    assert_eq!(soaking.verifying.unwrap().wake, Some((START + 1 + SOAK) * 1000));
    assert!(!story.goes_on(START + SOAK));
    assert!(!story.goes_on(START + 300), "the answer that stands may be stale");
    assert!(!story.goes_on(START + 301));
    assert!(story.satisfied_since(START + 302).goes_on(START + 302));
    story.query = None;
    assert!(story.goes_on(START + 303), "it is not verified twice");
}

#[test]
fn the_soak_starts_again_after_any_break_seen_or_not() {
    let mut story = Story::new();
    assert_eq!(story.satisfied_since(START).soak_ends(START + 1), Some(START + 1 + SOAK));
    assert_eq!(story.satisfied_since(START + 10).soak_ends(START + 20), Some(START + 20 + SOAK));
    for broken in [Answer::Unsatisfied, Answer::Unknown, Answer::Pending] {
        assert_eq!(story.answer(broken("why".into())).soak_ends(START + 30), None);
        assert_eq!(story.satisfied_since(START).soak_ends(START + 30), Some(START + 30 + SOAK));
    }
}

#[test]
fn a_stage_that_keeps_flapping_gains_no_time() {
    let mut story = Story::new();
    story.satisfied_since(START).pass(START + 1);
    let health = Health::Failing { since: (FAILS_AT - 5) * 1000 };
    story.scene.add("canary", [WorkSummary { health, ..story.scene.current_work() }]);
    assert_eq!(story.soak_ends(FAILS_AT - 5), None);
    story.scene.add("canary", [story.scene.current_work()]);
    story.answer(Answer::Unsatisfied("rows".into()));
    assert_eq!(story.may_roll_back(FAILS_AT - 1), None);
    assert_eq!(story.may_roll_back(FAILS_AT), Some(true));
}

#[test]
fn a_failure_stands_until_a_retry_or_a_new_revision() {
    let renewals: [fn(&mut Story); 2] =
        [|story| story.scene.placement.retry = Some("1".into()), |story| story.digest = "second"];
    for renew in renewals {
        let mut story = Story::new();
        story.answer(Answer::Unsatisfied("rows".into())).pass(FAILS_AT);
        assert_eq!(story.satisfied_since(FAILS_AT).pass(FAILS_AT + 300).failed_verification(), Some("rows"));
        renew(&mut story);
        assert_eq!(story.soak_ends(FAILS_AT + 301), None, "the earlier answer counts for nothing");
        assert_eq!(story.may_roll_back(FAILS_AT + 302), None);
    }
}

#[test]
fn a_missing_cluster_stalls_it_and_rolls_nothing_back() {
    let mut story = Story::new();
    assert_eq!(story.answer(Answer::Unknown("it is offline".into())).may_roll_back(FAILS_AT), Some(false));
    assert_eq!(story.satisfied_since(FAILS_AT).may_roll_back(FAILS_AT + 1), None);
    story.pass(FAILS_AT + 1 + SOAK);
    assert!(story.satisfied_since(FAILS_AT).goes_on(FAILS_AT + 2 + SOAK));
}

#[test]
fn a_stage_of_thousands_is_selected_by_what_it_is_not() {
    let verify = json!({"resources": [{"resource": "pods", "expect": "total == 0"}]});
    let selector = json!({"matchExpressions": [{"key": "name", "operator": "NotIn", "values": ["late"]}]});
    let stage = json!({"name": "most", "clusterSelector": selector, "verify": verify});
    let mut scene = Scene::new(json!({"rollout": {"stages": [stage]}}));
    let work = scene.current_work();
    for name in (0..2001).map(|number| number.to_string()).chain(["late".into()]) {
        scene.add(&name, [work.clone()]);
    }
    let query = plan(&scene.input(), &scene.targets, GateInput::default()).verifying.unwrap().query;
    assert_eq!(query.cluster_selector.unwrap().to_string(), "pennant.dev/cluster notin (late)");
}
