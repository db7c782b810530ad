//! The fleet that most tests share, and the objects that they put into it.

use std::sync::{LazyLock, Once};

use pennant_testbed::{Api, Cluster, Fleet, eventually, http_flag, registration};
use serde_json::{Value, json};

pub use crate::query::{Query, listed, manifest};

/// `eu` is the hub's own cluster. `dark` is registered and never joins, so tests that want all answers select `up`.
pub static FLEET: LazyLock<Fleet> = LazyLock::new(|| {
    let mut us = registration("us", &[("up", "yes"), ("env", "dev")]);
    us["spec"] =
        json!({"agent": {"queryRules": [{"apiGroups": ["scheduling.k8s.io"], "resources": ["priorityclasses"]}]}});
    let fleet = Fleet::with()
        .hub_member_with(registration("eu", &[("up", "yes"), ("env", "prod")]))
        .member_with(us, Cluster::with("us"))
        .hub_flag(&http_flag())
        .start();
    fleet.hub.apply(&registration("dark", &[]));
    fleet
});

pub const FLEET_NAMESPACE: &str = "pennant-fleet";

pub fn eu() -> &'static Api {
    FLEET.member("eu")
}

pub fn us() -> &'static Api {
    FLEET.member("us")
}

/// Asks the shared fleet's two joined members, unless the spec selects otherwise.
pub fn ask(namespace: &str, name: &str, mut spec: Value) -> Query {
    if spec.get("clusterSelector").is_none() {
        spec["clusterSelector"] = json!({"matchLabels": {"up": "yes"}});
    }
    Query::create(&FLEET.hub, &manifest(namespace, name, spec))
}

/// Makes a namespace on the hub and on both members.
pub fn namespace(name: &'static str) -> &'static str {
    eu().create_namespace(name);
    us().create_namespace(name);
    name
}

pub fn pod(namespace: &str, name: &str, image: &str) -> Value {
    let spec = json!({"containers": [{"name": "main", "image": image}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": namespace, "name": name}, "spec": spec})
}

pub fn config_map(namespace: &str, name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": namespace, "name": name, "labels": {"test": "yes"}}, "data": data})
}

/// Creates an object, and then gives it its `status`.
pub fn create_with_status(cluster: &Api, mut object: Value, status: Value) {
    object = cluster.create(&object);
    let text = |pointer: &str| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
    let name = text("/metadata/name") + "/status";
    cluster.patch(&text("/kind"), &text("/metadata/namespace"), &name, &json!({"status": status}));
}

/// The status of a running pod whose one container has been restarted.
pub fn restarted(times: u32, state: Value, last: Value) -> Value {
    let container = json!({"name": "main", "image": "web", "imageID": "", "ready": false, "restartCount": times, "state": state, "lastState": last});
    json!({"phase": "Running", "containerStatuses": [container]})
}

/// Installs a namespaced CRD in one version.
pub fn install_crd(cluster: &Api, kind: &str, group: &str, version: &str, columns: Value) {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = json!({"name": version, "served": true, "storage": true, "schema": schema, "additionalPrinterColumns": columns});
    let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]});
    let metadata = json!({"name": format!("{plural}.{group}")});
    cluster.apply(&json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec}));
    cluster.wait_condition("crd", "", &format!("{plural}.{group}"), "Established");
}

/// Lets queries read everything in an API group, the way that an add-on's chart would.
pub fn allow_group(cluster: &Api, group: &str) {
    let metadata = json!({"name": format!("query-{group}"), "labels": {"pennant.dev/aggregate-to-query": "true"}});
    let rule = json!({"apiGroups": [group], "resources": ["*"], "verbs": ["get", "list", "watch"]});
    cluster.apply(&json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": metadata, "rules": [rule]}));
}

/// A time this many minutes from now, as Kubernetes writes it.
pub fn in_minutes(minutes: i64) -> String {
    (chrono::Utc::now() + chrono::TimeDelta::minutes(minutes)).to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
}

/// Text that does not compress.
pub fn noise(seed: u64, bytes: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..bytes).map(|_| random.alphanumeric()).collect()
}

/// A query for the ConfigMaps of [`config_map`], with these further fields.
pub fn config_maps(mut fields: Value) -> Value {
    fields["resource"] = json!("configmaps");
    fields["labelSelector"] = json!("test");
    fields
}

/// Gives a user the hub's role for queries in one namespace.
pub fn query_user(name: &str, namespace: &str) -> Api {
    let binding = ["create", "rolebinding", name, "--clusterrole=pennant:query-user", "--user", name, "-n", namespace];
    FLEET.hub.kubectl(binding).ok();
    let user = FLEET.hub.as_user(name, &[]);
    eventually("the binding is in force", || user.try_list("mcq", namespace, ""));
    user
}

/// The shared fleet's nodes: `eu-a` and `eu-b`, and `us-a`, which is not ready.
pub fn create_nodes() {
    static CREATED: Once = Once::new();
    CREATED.call_once(|| {
        for (cluster, name, ready, cpu, memory, version) in [
            (eu(), "eu-a", "True", "4", "8Gi", "v1.34.3"),
            (eu(), "eu-b", "True", "3500m", "512Mi", "v1.33.1"),
            (us(), "us-a", "False", "16", "64Gi", "v1.34.3"),
        ] {
            let status = json!({
                "allocatable": {"cpu": cpu, "memory": memory},
                "nodeInfo": {"kubeletVersion": version},
                "conditions": [{"type": "Ready", "status": ready}],
            });
            cluster.create(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": status}));
        }
    });
}

pub fn deployment(namespace: &str, name: &str, replicas: u32) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod("", "", "web")["spec"]});
    let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": namespace, "name": name}, "spec": spec})
}

/// Creates a custom resource as soon as discovery knows its kind.
pub fn create_custom(cluster: &Api, api_version: &str, kind: &str, namespace: &str, name: &str, mut fields: Value) {
    fields["apiVersion"] = json!(api_version);
    fields["kind"] = json!(kind);
    fields["metadata"] = json!({"namespace": namespace, "name": name});
    eventually("the kind is served", || cluster.try_apply(&fields));
}
