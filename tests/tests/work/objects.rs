//! Manifests, and what tests ask of objects.

use serde_json::{Value, json};

pub fn config_map(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": value}})
}

pub fn recreating(mut manifest: Value) -> Value {
    manifest["metadata"]["annotations"]["pennant.dev/recreate"] = json!("true");
    manifest
}

/// A ConfigMap that only recreation can change.
pub fn frozen(name: &str, value: &str) -> Value {
    let mut manifest = recreating(config_map(name, value));
    manifest["immutable"] = json!(true);
    manifest
}

pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

pub fn deployment(name: &str, replicas: u32) -> Value {
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": {
        "replicas": replicas,
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "web", "image": "web:1"}]}},
    }})
}

pub fn job(name: &str, image: &str) -> Value {
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {
        "backoffLimit": 0, "ttlSecondsAfterFinished": 0,
        "template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "job", "image": image}]}},
    }})
}

pub fn service(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": {"ports": [{"port": 80}]}})
}

/// The CRD of kind Widget, with these versions served. The first one is stored.
pub fn widgets(group: &str, versions: &[(&str, bool)]) -> Value {
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": open, "status": open}}});
    let version = |(at, (name, served)): (usize, &(&str, bool))| json!({"name": name, "served": served, "storage": at == 0, "schema": schema, "subresources": {"status": {}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("widgets.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
            "versions": versions.iter().enumerate().map(version).collect::<Vec<_>>()},
    })
}

pub fn widget(api_version: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": "Widget", "metadata": {"name": name}, "spec": {"size": 1}})
}

/// The CRD of kind Widget, with this schema for its `spec`.
pub fn widgets_with(group: &str, properties: Value) -> Value {
    let mut crd = widgets(group, &[("v1", true)]);
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"] =
        json!({"type": "object", "properties": properties});
    crd
}

/// A Deployment, StatefulSet, DaemonSet, ReplicaSet or CronJob that runs no pod.
pub fn idle_workload(kind: &str, name: &str) -> Value {
    let mut workload = deployment(name, 0);
    workload["kind"] = json!(kind);
    workload["spec"]["template"]["spec"]["nodeSelector"] = json!({"no": "node"});
    if kind == "DaemonSet" {
        workload["spec"].as_object_mut().unwrap().remove("replicas");
    } else if kind == "CronJob" {
        let mut template = workload["spec"]["template"].take();
        template["spec"]["restartPolicy"] = json!("Never");
        workload["apiVersion"] = json!("batch/v1");
        workload["spec"] =
            json!({"schedule": "0 0 1 1 *", "suspend": true, "jobTemplate": {"spec": {"template": template}}});
    }
    workload
}

/// An APIService whose Service does not exist.
pub fn api_service(group: &str) -> Value {
    json!({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": format!("v1.{group}")},
        "spec": {"group": group, "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100,
            "service": {"namespace": "default", "name": "absent"}}})
}

pub fn pod_spec(workload: &mut Value) -> &mut Value {
    let spec = if workload["kind"] == "CronJob" {
        &mut workload["spec"]["jobTemplate"]["spec"]
    } else {
        &mut workload["spec"]
    };
    &mut spec["template"]["spec"]
}

pub fn container(workload: &mut Value) -> &mut Value {
    &mut workload["spec"]["template"]["spec"]["containers"][0]
}

pub fn uid(object: &Value) -> &Value {
    &object["metadata"]["uid"]
}

pub fn owners(object: &Value) -> Vec<&str> {
    let references = object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    references.filter_map(|reference| reference["name"].as_str()).collect()
}

pub fn is_released(object: &Value) -> bool {
    owners(object).is_empty() && object["metadata"]["labels"]["pennant.dev/managed"].is_null()
}

/// One manifest's entry in a Work's status.
pub fn line(work: &Value, ordinal: usize) -> &Value {
    &work["status"]["manifestConditions"][ordinal]
}

/// One field of every manifest's `Applied` condition.
pub fn applied<'a>(work: &'a Value, field: &str) -> Vec<&'a str> {
    let lines = work["status"]["manifestConditions"].as_array().into_iter().flatten();
    lines.filter_map(|line| line["conditions"][0][field].as_str()).collect()
}

pub fn origins(work: &Value) -> Vec<&str> {
    let lines = work["status"]["manifestConditions"].as_array().into_iter().flatten();
    lines.map(|line| line["origin"].as_str().unwrap_or_default()).collect()
}

#[track_caller]
pub fn assert_says(text: &(impl ToString + ?Sized), phrase: &str) {
    assert!(text.to_string().contains(phrase), "{phrase:?} is not in {}", text.to_string());
}
