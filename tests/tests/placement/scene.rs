//! The fleet that most tests share, and the words in which they describe placements.

use std::{sync::LazyLock, time::Duration};

use pennant_testbed::{Api, Cluster, Fleet, Member, condition, eventually, holds, registration, simulated::Simulation};
use serde_json::{Value, json};

/// Long enough for the hub to do what it must not.
pub const A_WHILE: Duration = Duration::from_secs(3);

/// `eu-1` has a control plane and an agent of its own. `home` is the hub itself.
pub static FLEET: LazyLock<Fleet> = LazyLock::new(|| {
    let mut member = registration("eu-1", &[("env", "prod"), ("region", "eu"), ("real", "yes")]);
    member["spec"] = json!({"values": {"replicas": 2}});
    let home = registration("home", &[("real", "yes")]);
    Fleet::with().member_with(member, Cluster::with("eu-1")).hub_member_with(home).kubelet().start()
});

/// Each test joins its own, under a label `group` that only its placements select.
pub static SIMULATED: LazyLock<Simulation> = LazyLock::new(|| Simulation::start(&FLEET.hub));

pub fn hub() -> &'static Cluster {
    &FLEET.hub
}

pub fn member() -> &'static Member {
    FLEET.member("eu-1")
}

pub fn group(name: &str, size: usize) -> Vec<String> {
    SIMULATED.join_many(name, size, &[("group", name)])
}

pub fn labelled(key: &str, value: &str) -> Value {
    json!({"matchLabels": {key: value}})
}

pub fn only_member() -> Value {
    labelled("pennant.dev/cluster", "eu-1")
}

pub fn placement(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "pennant.dev/v1alpha1", "kind": "ClusterResourcePlacement", "metadata": {"name": name}, "spec": spec})
}

pub fn config_map(namespace: &str, name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": namespace}, "data": {"k": value}})
}

pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

pub fn namespace_selector(name: &str) -> Value {
    json!([{"group": "", "version": "v1", "kind": "Namespace", "name": name}])
}

/// A Deployment and a Service, as YAML for kubectl.
pub fn shop(namespace: &str) -> String {
    let pod =
        json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "web", "image": "web:1"}]}});
    let metadata = json!({"name": "web", "namespace": namespace});
    let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata,
        "spec": {"replicas": 2, "selector": {"matchLabels": {"app": "web"}}, "template": pod}});
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata,
        "spec": {"type": "NodePort", "selector": {"app": "web"}, "ports": [{"port": 80}]}});
    format!("{}\n{deployment}\n{service}", self::namespace(namespace))
}

/// Runs [`shop`] on a cluster the way its owner would, and waits for its pods.
pub fn open_shop(cluster: &Api, namespace: &str) {
    cluster.kubectl(["apply", "-f", "-"]).stdin(shop(namespace)).ok();
    cluster.wait_for("deploy", namespace, "web", |deployment| deployment["status"]["availableReplicas"] == 2);
}

pub fn uids(cluster: &Api, resources: &[&str], namespace: &str) -> Vec<Value> {
    let mut objects: Vec<_> = resources.iter().flat_map(|resource| cluster.list(resource, namespace)).collect();
    objects.retain(|object| object["metadata"]["name"] != "kube-root-ca.crt");
    objects.iter().map(|object| object["metadata"]["uid"].clone()).collect()
}

/// One placement on one hub.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    pub hub: &'a Api,
    pub name: &'a str,
}

/// Creates a placement on the shared hub.
pub fn place(name: &str, spec: Value) -> Placed<'_> {
    Placed::on(hub(), name, spec)
}

/// A spec that gives one ConfigMap to the group of that name.
pub fn for_group(group: &str, value: &str, rollout: Value) -> Value {
    json!({"clusterSelector": labelled("group", group), "manifests": [config_map("default", group, value)], "rollout": rollout})
}

impl<'a> Placed<'a> {
    pub fn on(hub: &'a Api, name: &'a str, spec: Value) -> Self {
        hub.create(&placement(name, spec));
        Self { hub, name }
    }

    pub fn change(self, spec: Value) {
        self.hub.patch("crp", "", self.name, &json!({"spec": spec}));
    }

    /// Changes the ConfigMap of [`for_group`], and returns the new revision.
    pub fn release(self, value: &str) -> String {
        self.change(json!({"manifests": [config_map("default", self.name, value)]}));
        let seen =
            self.wait(|placement| placement["status"]["observedGeneration"] == placement["metadata"]["generation"]);
        revision(&seen)
    }

    #[track_caller]
    pub fn wait(self, test: impl FnMut(&Value) -> bool) -> Value {
        self.hub.wait_for("crp", "", self.name, test)
    }

    #[track_caller]
    pub fn ready(self) -> Value {
        self.hub.wait_condition("crp", "", self.name, "Ready")
    }

    /// Waits until `Ready` has this reason, with a message that has these words.
    #[track_caller]
    pub fn says(self, reason: &str, words: &str) -> Value {
        self.wait(|placement| {
            let ready = condition(placement, "Ready");
            ready["reason"] == reason
                && ready["observedGeneration"] == placement["metadata"]["generation"]
                && message(placement).contains(words)
        })
    }

    /// Waits until `problems` are exactly these clusters and reasons.
    #[track_caller]
    pub fn has_problems(self, expected: &[(&str, &str)]) -> Value {
        self.wait(|placement| {
            let problems = placement["status"]["problems"].as_array().into_iter().flatten();
            problems
                .map(|problem| json!([problem["cluster"], problem["reason"]]))
                .eq(expected.iter().map(|placement| json!(placement)))
        })
    }

    pub fn work(self, cluster: &str) -> Value {
        self.hub.get("work", &format!("pennant-member-{cluster}"), self.name)
    }

    /// The Works that are not being deleted.
    pub fn works(self) -> Vec<Value> {
        let mut works = self.hub.list_labelled("work", "", &format!("pennant.dev/placement={}", self.name));
        works.retain(|work| work["metadata"]["deletionTimestamp"].is_null());
        works
    }

    #[track_caller]
    pub fn wait_for_works(self, count: usize) {
        eventually(&format!("{} has {count} Works", self.name), || {
            holds(self.works().len() == count, self.works().len())
        });
    }

    /// Runs the command that ends a message which asks for confirmation.
    pub fn confirm(self, held: &Value) {
        self.hub.kubectl(message(held).split_once("kubectl ").expect("a command").1.split(' ')).ok();
    }

    pub fn delete(self) {
        self.hub.delete("crp", "", self.name);
    }
}

pub fn message(placement: &Value) -> &str {
    condition(placement, "Ready")["message"].as_str().unwrap_or_default()
}

pub fn revision(placement: &Value) -> String {
    placement["status"]["revision"].as_str().expect("a revision").into()
}

/// `KIND/NAME` of each of a Work's manifests, sorted.
pub fn contents(work: &Value) -> Vec<String> {
    let manifests = work["spec"]["workload"]["manifests"].as_array().into_iter().flatten();
    let mut names: Vec<_> =
        manifests.map(|object| format!("{}/{}", object["kind"], object["metadata"]["name"]).replace('"', "")).collect();
    names.sort();
    names
}

pub fn relabel(hub: &Api, cluster: &str, key: &str, value: &str) {
    hub.patch("creg", "", cluster, &json!({"metadata": {"labels": {key: value}}}));
}
