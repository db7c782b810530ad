//! A hub and a member in memory, with both halves of the operator.

use std::time::Duration;

use pennant_api::names::member_namespace;
use pennant_runtime::{Key, claims::Claims};
use pennant_store::Store;
use serde_json::{Value, json};

pub use crate::member::model::fixtures::config_map;
use crate::{
    hub::simulation::Finalizer,
    member::{
        model::applied_work::AppliedWorkWrite,
        plan::{Action, Look, Plan},
        simulation::Agent,
    },
};

pub struct Scene {
    pub hub: Store,
    pub member: Store,
    pub agent: Agent,
    finalizer: Finalizer,
}

pub fn work_key(name: &str) -> Key {
    Key::new(member_namespace("m1"), name)
}

impl Scene {
    pub fn new() -> Self {
        let mut hub = Store::default();
        let member = hub.clone();
        hub.create(json!({"kind": "ClusterRegistration", "metadata": {"name": "m1"}})).unwrap();
        Self { hub, member, agent: Agent::new(&member_namespace("m1")), finalizer: Finalizer::default() }
    }

    /// With the Work `w` delivered.
    pub fn with(manifests: &[Value]) -> Self {
        let mut scene = Self::new();
        scene.set("w", manifests, json!({}));
        scene.pass("w");
        scene
    }

    /// Creates or edits a Work, and lets the agent see that.
    pub fn set(&mut self, name: &str, manifests: &[Value], policy: Value) {
        let key = work_key(name);
        let spec = json!({"workload": {"manifests": manifests}, "policy": policy});
        if self.hub.update("Work", &key, |work| work["spec"] = spec.clone()).is_err() {
            let metadata = json!({"namespace": key.namespace, "name": name});
            self.hub.create(json!({"kind": "Work", "metadata": metadata, "spec": spec})).unwrap();
        }
        self.finalize(name);
    }

    /// Runs the hub's half, and lets the agent see the result.
    pub fn finalize(&mut self, name: &str) {
        self.finalizer.reconcile(&work_key(name), &mut self.hub, &mut |inquiry, _| Claims::none(inquiry));
        self.agent.sync(&self.hub);
    }

    /// A pass in which the agent asks to delete, and the hub's answer once it is due.
    pub fn ask_hub(&mut self, name: &str) {
        self.pass(name);
        self.wait(11);
        self.finalize(name);
    }

    pub fn restart(&mut self) {
        self.member.writes_left = None;
        self.agent = Agent::new(&member_namespace("m1"));
        self.agent.sync(&self.hub);
    }

    pub fn wait(&mut self, seconds: u64) {
        self.hub.clock.advance(Duration::from_secs(seconds));
        self.member.clock = self.hub.clock;
    }

    /// Returns the steps of the pass that cost requests or time.
    pub fn pass(&mut self, name: &str) -> Vec<&'static str> {
        self.pass_with(name, |_, _| {})
    }

    /// `meanwhile` is called before each of those steps.
    pub fn pass_with(&mut self, name: &str, mut meanwhile: impl FnMut(&str, &mut Store)) -> Vec<&'static str> {
        let mut steps = Vec::new();
        self.agent.reconcile_watching(name, Some(&mut self.hub), &mut self.member, &mut |plan, member| {
            if let Some(step) = step_name(plan) {
                meanwhile(step, member);
                steps.push(step);
            }
        });
        steps
    }

    pub fn config_map(&self, name: &str) -> Option<&Value> {
        self.member.get("ConfigMap", &Key::new("default", name))
    }

    /// The Work's `Applied` condition.
    pub fn applied(&self, name: &str) -> &Value {
        &self.hub.get("Work", &work_key(name)).unwrap()["status"]["conditions"][0]
    }

    pub fn ready(&self, name: &str) -> &Value {
        &self.hub.get("Work", &work_key(name)).unwrap()["status"]["conditions"][2]
    }
}

pub fn create_by_hand(member: &mut Store, name: &str) {
    let mut object = config_map(name);
    object["metadata"]["namespace"] = json!("default");
    member.create(object).unwrap();
}

pub fn edit_by_hand(member: &mut Store, name: &str) {
    let value = json!(format!("edit {}", member.version()));
    member.update("ConfigMap", &Key::new("default", name), |object| object["data"]["a"] = value).unwrap();
}

fn step_name(plan: &Plan) -> Option<&'static str> {
    Some(match plan {
        Plan::Observe(Look::Objects(..)) => "read",
        Plan::Observe(Look::DryRuns(..)) => "dry-run",
        Plan::Observe(Look::HubSync(_)) => "check hub",
        Plan::Observe(Look::LiveAppliedWork(_)) => "check owner",
        Plan::Execute(Action::Apply { .. }) => "apply",
        Plan::Execute(Action::Remove(removes, _)) if !removes.is_empty() => "remove",
        Plan::Execute(Action::WriteAppliedWork(AppliedWorkWrite::Create(_), _)) => "create owner",
        Plan::Execute(Action::WriteAppliedWork(..)) => "record",
        Plan::Execute(Action::DeleteAppliedWork(..)) => "delete owner",
        Plan::Trail(_) => "trail",
        _ => return None,
    })
}
