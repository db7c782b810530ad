//! The templates that test charts are made of, and what became of their hooks.

use pennant_testbed::{AuditMark, Cluster};
use serde_json::{Value, json};

pub fn config_map(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"k": value}})
}

pub fn deployment(name: &str, image: &str) -> Value {
    let pod =
        json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "main", "image": image}]}});
    let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": pod});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
}

pub fn job(name: &str, image: &str) -> Value {
    let pod = json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": image}]}});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"backoffLimit": 0, "template": pod}})
}

pub fn crd(group: &str) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let versions = json!([{"name": "v1", "served": true, "storage": true, "schema": schema}]);
    let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"}, "versions": versions});
    let metadata = json!({"name": format!("widgets.{group}")});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec})
}

pub fn widget(group: &str) -> Value {
    json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": {"name": "first"}, "spec": {"size": 1}})
}

/// `marks` are the hook's events, and then perhaps its weight and its deletion policies, with spaces between them.
pub fn hook(mut object: Value, marks: &str) -> Value {
    for (key, mark) in
        ["helm.sh/hook", "helm.sh/hook-weight", "helm.sh/hook-delete-policy"].iter().zip(marks.split(' '))
    {
        object["metadata"]["annotations"][key] = json!(mark);
    }
    object
}

/// Each creation and deletion since the mark, as `+NAME` and `-NAME`, of the objects whose names begin with `hook-`.
pub fn hook_writes(cluster: &Cluster, mark: AuditMark, namespace: &str) -> Vec<String> {
    writes(cluster, mark, namespace, |name| name.starts_with("hook-"))
}

pub fn writes(cluster: &Cluster, mark: AuditMark, namespace: &str, wanted: impl Fn(&str) -> bool) -> Vec<String> {
    let mut requests = cluster.requests_since(mark);
    requests.retain(|request| {
        let is_by_controller =
            request.user.contains("kube-controller-manager") || request.user.contains(":kube-system:");
        let is_of_object =
            request.namespace == namespace && request.subresource.is_empty() && request.resource != "events";
        is_of_object
            && request.is_write()
            && request.code < 300
            && !is_by_controller
            && request.resource != "pods"
            && wanted(&request.name)
    });
    requests.sort_by_key(|request| request.time);
    requests
        .iter()
        .map(|request| format!("{}{}", if request.verb == "delete" { '-' } else { '+' }, request.name))
        .collect()
}
