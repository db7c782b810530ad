//! Plays histories of edits, failures, retries and restarts against the decisions, with steps that only keep a log.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::Utc;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::{Decision, Gate, Progress, Step, Wanted, wanted};
use crate::member::{
    model::work::Work,
    release::{
        expansion::{self, Expansion, Source},
        record::{HookRun, Record, StartedHook, StoredRender},
        render::{Printout, Render},
        state::State,
    },
};

const HOOKS: [&str; 8] = [
    "pre-install",
    "post-install",
    "pre-upgrade",
    "pre-upgrade",
    "post-upgrade",
    "test",
    "pre-rollback",
    "post-rollback",
];

#[derive(Clone, Copy, Debug)]
enum Happening {
    Edit(u8),
    /// To the values that were last at rest.
    RollBack,
    Retry,
    /// A pass, and its step. A hook that ends in it succeeds or fails.
    Pass {
        succeeds: bool,
    },
    Restart,
}

#[derive(Default)]
struct Member {
    values: u8,
    retries: u8,
    is_rollback: bool,
    /// The values that were last at rest.
    complete: Option<u8>,
    state: State,
    renders: usize,
    /// The values that the objects were last applied with.
    applied: Option<u8>,
    /// The hooks that have been started, and those that have succeeded, since the last edit or retry.
    started: Vec<String>,
    succeeded: Vec<(u8, String)>,
}

impl Member {
    fn work(&self) -> Work {
        let archive = json!({"digest": "sha256:0", "secrets": ["a"]});
        let chart =
            json!({"name": "a", "namespace": "a", "archive": archive, "values": {"v": self.values}, "test": true});
        let workload = json!({"charts": [chart], "retry": self.retries.to_string(), "rollback": self.is_rollback});
        let work = json!({"metadata": {"name": "a"}, "spec": {"workload": workload, "policy": {}}});
        Work::read(&pennant_store::item(&work), None, Instant::now()).unwrap()
    }

    fn happen(&mut self, happening: Happening) {
        match happening {
            Happening::Edit(values) if values == self.values => {}
            Happening::Edit(values) => {
                self.values = values;
                self.is_rollback = false;
                self.started.clear();
            }
            Happening::RollBack => {
                if let Some(values) = self.complete.filter(|values| *values != self.values) {
                    self.happen(Happening::Edit(values));
                    self.is_rollback = true;
                }
            }
            Happening::Retry => {
                self.retries += 1;
                self.started.clear();
            }
            Happening::Pass { succeeds } => drop(self.pass(succeeds)),
            Happening::Restart => {
                let record: Record = serde_json::from_value(json!(self.state.record)).unwrap();
                self.state = State { record, renders: self.state.renders.clone(), ..State::default() };
            }
        }
    }

    /// Returns whether the release is at rest, with nothing to report.
    fn pass(&mut self, succeeds: bool) -> bool {
        let listed = self.work();
        let chart = &listed.spec.charts[0];
        let input = expansion::input_of(chart);
        let expansion = Expansion::new(&listed.spec, vec![Source::of(&self.state, &input)]);
        let work = Work { spec: expansion.spec.clone(), ..listed.clone() };
        let content = &expansion.contents[0];
        let wanted =
            Wanted { work: &work, chart: Some(chart), input: &input, content, other_holder: None, large_loss: None };
        let now = Instant::now() + Duration::from_secs(1);

        let gate = wanted::decide(&self.state, &wanted, None, now).gate;
        if gate < Gate::Objects && self.applied != Some(self.values) {
            let has_succeeded = |name: &str| self.succeeded.contains(&(self.values, name.into()));
            let has_prepared = has_succeeded("0-pre-install")
                || has_succeeded("6-pre-rollback")
                || ["2-pre-upgrade", "3-pre-upgrade"].into_iter().all(has_succeeded);
            assert!(has_prepared, "the objects are applied before their pre- hooks have succeeded");
            self.applied = Some(self.values);
        }
        let is_applied = self.applied == Some(self.values);
        let progress =
            Progress { has_crds: true, may_begin: true, is_applied, is_available: is_applied, lacks_namespace: false };
        let Decision { step, applied, available, .. } = wanted::decide(&self.state, &wanted, Some(progress), now);
        let is_at_rest = step.is_none() && applied.is_none() && available.is_none();
        assert!(!is_at_rest || is_applied, "it reports values that it has not applied");
        if is_at_rest {
            self.complete = Some(self.values);
        }
        if let Some(step) = step {
            self.execute(step, succeeds);
        }
        is_at_rest
    }

    fn execute(&mut self, step: Step, succeeds: bool) {
        let record = &mut self.state.record;
        match step {
            Step::Save(saved) => *record = *saved,
            Step::Claim { holder, retries, .. } => *record = Record { holder: Some(holder), retries, ..record.clone() },
            Step::Render { input, .. } => {
                assert!(!self.is_rollback, "a rollback draws new passwords");
                self.renders += 1;
                let id = format!("random-{}", self.renders);
                record.rendered(StoredRender { id: id.clone(), pieces: 1, input, change: id.clone() });
                self.state.renders.insert(id, Some(Arc::new(render())));
            }
            Step::RunHook { hook, .. } if record.run.started.is_none() => {
                let name = hook.manifest.identity.name.clone();
                assert!(!self.started.contains(&name), "{name} runs twice for one change");
                assert!(name.contains("pre-") || self.applied == Some(self.values), "{name} runs before the objects");
                self.started.push(name.clone());
                let namespace = self.values.to_string();
                record.run.started = Some(StartedHook { is_job: true, namespace, name, at: Utc::now(), uid: None });
            }
            Step::RunHook { .. } | Step::AwaitHook { .. } => {
                let StartedHook { namespace: values, name, .. } = record.run.started.take().unwrap();
                let failure = (!succeeds).then(|| "has failed".into());
                record.run = HookRun { done: record.run.done + usize::from(succeeds), failure, ..HookRun::default() };
                self.succeeded.extend(succeeds.then(|| (values.parse().unwrap(), name)));
            }
            Step::CleanUp(_) => record.run.is_cleaned_up = true,
            Step::Check { .. } | Step::Forget => panic!("nothing calls for this step"),
        }
    }
}

fn render() -> Render {
    let hook = |(at, event)| {
        let annotations = json!({"helm.sh/hook": event, "helm.sh/hook-delete-policy": "hook-succeeded"});
        let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": format!("{at}-{event}"), "annotations": annotations}});
        format!("---\n# Source: a\n{job}\n")
    };
    let templates = HOOKS.iter().enumerate().map(hook).collect();
    Render::read(&Printout { crds: String::new(), templates }, &pennant_runtime::Key::new("a", "a")).unwrap()
}

fn happenings() -> impl Strategy<Value = Vec<Happening>> {
    let happening = prop_oneof![
        2 => (0..3_u8).prop_map(Happening::Edit),
        1 => Just(Happening::Retry),
        2 => Just(Happening::RollBack),
        2 => Just(Happening::Restart),
        20 => prop::bool::weighted(0.9).prop_map(|succeeds| Happening::Pass { succeeds }),
    ];
    prop::collection::vec(happening, 0..160)
}

#[test]
fn a_rollback_has_its_own_hooks_whether_the_change_failed_before_its_objects_or_after_them() {
    for failing in ["3-pre-upgrade", "4-post-upgrade"] {
        let mut member = Member::default();
        assert!((0..40).any(|_| member.pass(true)));
        member.happen(Happening::Edit(1));
        for _ in 0..40 {
            member.pass(member.started.last().is_none_or(|name| name != failing));
        }
        assert!(member.state.record.run.failure.is_some());
        member.happen(Happening::RollBack);
        assert!((0..40).any(|_| member.pass(true)));
        assert_eq!(member.started, ["6-pre-rollback", "7-post-rollback", "5-test"]);
        member.is_rollback = false;
        assert!(member.pass(true));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 200, ..ProptestConfig::default() })]

    #[test]
    fn hooks_run_once_and_in_their_turn_and_a_retry_ends_well(history in happenings()) {
        let mut member = Member::default();
        for happening in history {
            member.happen(happening);
        }
        member.happen(Happening::Retry);
        prop_assert!((0..40).any(|_| member.pass(true)), "it never comes to rest: {:?}", member.state.record);
        let renders = member.renders;
        member.happen(Happening::Restart);
        prop_assert!(member.pass(true) && member.renders == renders);
    }
}
