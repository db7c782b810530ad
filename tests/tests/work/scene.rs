//! A Work with a namespace of the same name on its member.

use std::sync::LazyLock;

use pennant_testbed::{Cluster, Fleet, Member, http_flag};
use serde_json::{Value, json};

pub static FLEET: LazyLock<Fleet> =
    LazyLock::new(|| Fleet::with().hub_member("eu-1").kubelet().agent_flag(&http_flag()).start());

/// For APIServices that do not answer, which would disturb discovery for the other tests.
pub static BROKEN_APIS: LazyLock<Fleet> = LazyLock::new(|| Fleet::with().hub_member("eu-1").start());

#[derive(Clone)]
pub struct Scene<'a> {
    pub hub: &'a Cluster,
    pub member: &'a Member,
    pub name: String,
    pub namespace: String,
}

impl<'a> Scene<'a> {
    /// In the fleet that tests share.
    pub fn new(name: &str) -> Self {
        Self::on(&FLEET, &FLEET.members[0], name)
    }

    pub fn on(fleet: &'a Fleet, member: &'a Member, name: &str) -> Self {
        member.create_namespace(name);
        Self { hub: &fleet.hub, member, name: name.into(), namespace: name.into() }
    }

    /// Another Work for the same namespace.
    pub fn sibling(&self, suffix: &str) -> Self {
        Self { name: format!("{}-{suffix}", self.name), ..self.clone() }
    }

    pub fn work(&self, manifests: &[Value], policy: Value) -> Value {
        json!({
            "apiVersion": "multicluster.x-k8s.io/v1alpha1", "kind": "Work",
            "metadata": {"name": self.name, "namespace": self.member.namespace},
            "spec": {"workload": {"manifests": manifests, "defaultNamespace": self.namespace}, "policy": policy},
        })
    }

    #[track_caller]
    pub fn send(&self, manifests: &[Value], policy: Value) {
        self.hub.apply(&self.work(manifests, policy));
    }

    /// Returns the Work once it is applied and has its finalizer.
    #[track_caller]
    pub fn deliver(&self, manifests: &[Value], policy: Value) -> Value {
        self.send(manifests, policy);
        self.wait_for(|work| work["metadata"]["finalizers"].is_array());
        self.wait("Applied")
    }

    #[track_caller]
    pub fn wait(&self, condition: &str) -> Value {
        self.hub.wait_condition("work", &self.member.namespace, &self.name, condition)
    }

    #[track_caller]
    pub fn wait_reason(&self, reason: &str) -> Value {
        self.hub.wait_reason("work", &self.member.namespace, &self.name, "Ready", reason)
    }

    #[track_caller]
    pub fn wait_for(&self, test: impl FnMut(&Value) -> bool) -> Value {
        self.hub.wait_for("work", &self.member.namespace, &self.name, test)
    }

    #[track_caller]
    pub fn delete(&self) {
        self.hub.delete("work", &self.member.namespace, &self.name);
        self.wait_gone();
    }

    #[track_caller]
    pub fn wait_gone(&self) {
        self.hub.wait_gone("work", &self.member.namespace, &self.name);
    }

    /// Runs `kubectl apply` on the member, as its owners did before the fleet.
    #[track_caller]
    pub fn preinstall(&self, manifests: &[Value]) {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": manifests});
        self.member
            .kubectl(["-n", &self.namespace, "apply", "--validate=false", "-f", "-"])
            .stdin(list.to_string())
            .ok();
    }

    #[track_caller]
    pub fn kubectl(&self, line: &str) -> String {
        self.member.kubectl(["-n", &self.namespace].into_iter().chain(line.split(' '))).ok()
    }

    /// A patch by some field manager other than kubectl, as a JSON Patch if it is an array.
    #[track_caller]
    pub fn patch_as(&self, manager: &str, resource: &str, name: &str, patch: Value) {
        let type_ = if patch.is_array() { "application/json-patch+json" } else { "application/merge-patch+json" };
        let path = format!("{}?fieldManager={manager}", self.member.path(resource, &self.namespace, name));
        self.member.request("PATCH", &path, Some((type_, &patch))).unwrap();
    }

    /// Creates an object as some tool other than kubectl would.
    #[track_caller]
    pub fn create_as(&self, manager: &str, resource: &str, object: &Value) -> Value {
        let path = format!("{}?fieldManager={manager}", self.member.path(resource, &self.namespace, ""));
        self.member.request("POST", &path, Some(("application/json", object))).unwrap()
    }

    #[track_caller]
    pub fn get(&self, resource: &str, name: &str) -> Value {
        self.member.get(resource, &self.namespace, name)
    }

    #[track_caller]
    pub fn until(&self, resource: &str, name: &str, test: impl FnMut(&Value) -> bool) -> Value {
        self.member.wait_for(resource, &self.namespace, name, test)
    }

    /// The names and UIDs of a kind's objects, but for the one that every namespace gets.
    pub fn uids(&self, resource: &str) -> Vec<(String, Value)> {
        let pair = |object: Value| {
            (object["metadata"]["name"].as_str().unwrap().to_owned(), object["metadata"]["uid"].clone())
        };
        let all = self.member.list(resource, &self.namespace).into_iter().map(pair);
        all.filter(|(name, _)| name != "kube-root-ca.crt").collect()
    }

    pub fn names(&self, resource: &str) -> Vec<String> {
        self.uids(resource).into_iter().map(|(name, _)| name).collect()
    }
}
