//! Turns exported YAML into a manifest, by dropping what only describes one object in one cluster.

use base64::{Engine, prelude::BASE64_STANDARD};
use pennant_api::names::MANAGED_LABEL;
use serde_json::{Map, Value, json};

use crate::{edit::remove, identity::group_and_kind};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Annotations that may hold a secret, and that no reader from the hub is shown. vcluster keeps a pod's ServiceAccount
/// tokens in some.
pub fn is_hidden_annotation(key: &str) -> bool {
    key == LAST_APPLIED || key.starts_with("vcluster.loft.sh/token-")
}

/// The fields of `metadata` that the API server or a controller writes.
pub const SERVER_METADATA: [&str; 10] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generateName",
    "generation",
    "managedFields",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];
const RECORDED_ANNOTATIONS: [&str; 3] =
    [LAST_APPLIED, "deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"];
const JOB_LABELS: [&str; 4] =
    ["controller-uid", "batch.kubernetes.io/controller-uid", "job-name", "batch.kubernetes.io/job-name"];
const SERVER_FINALIZERS: [&str; 4] = [
    "kubernetes.io/pvc-protection",
    "kubernetes.io/pv-protection",
    "service.kubernetes.io/load-balancer-cleanup",
    "foregroundDeletion",
];

/// Drops the status, the server's metadata, Pennant's own label, a Job's generated selector and an aggregated
/// ClusterRole's rules, and folds a Secret's `stringData` into `data`.
pub fn strip(manifest: &mut Value) {
    let kind = group_and_kind(manifest);
    let is_secret = kind == ("", "Secret");
    let is_role = kind == ("rbac.authorization.k8s.io", "ClusterRole");
    if kind == ("batch", "Job") {
        strip_job(manifest);
    }
    let Some(fields) = manifest.as_object_mut() else { return };
    fields.remove("status");
    if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
        strip_metadata(metadata);
    }
    if is_role && fields.get("aggregationRule").is_some_and(Value::is_object) {
        fields.remove("rules");
    }
    if is_secret {
        fold_string_data(fields);
    }
}

fn strip_job(job: &mut Value) {
    remove(job, "/metadata/annotations", &["batch.kubernetes.io/job-tracking"]);
    if job["spec"]["manualSelector"] != true {
        remove(job, "/spec", &["selector"]);
        remove(job, "/metadata/labels", &JOB_LABELS);
        remove(job, "/spec/template/metadata/labels", &JOB_LABELS);
        if job["spec"]["template"]["metadata"]["labels"] == json!({}) {
            remove(job, "/spec/template/metadata", &["labels"]);
        }
    }
}

fn strip_metadata(metadata: &mut Map<String, Value>) {
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.retain(|key, _| !RECORDED_ANNOTATIONS.contains(&key.as_str()));
    }
    if let Some(Value::Object(labels)) = metadata.get_mut("labels") {
        labels.remove(MANAGED_LABEL);
    }
    if let Some(Value::Array(finalizers)) = metadata.get_mut("finalizers") {
        finalizers.retain(|finalizer| !SERVER_FINALIZERS.iter().any(|known| finalizer == known));
    }
    let is_empty = |value: &Value| value.is_null() || *value == json!({}) || *value == json!([]);
    metadata.retain(|key, value| !SERVER_METADATA.contains(&key.as_str()) && !is_empty(value));
}

/// The server records no owner for the keys that it moves to `data`, so one that left `stringData` would stay.
/// Anything that is not text is left in place for the server to refuse.
fn fold_string_data(secret: &mut Map<String, Value>) {
    let Some(Value::Object(texts)) = secret.get("stringData") else { return };
    let encode = |(key, text): (&String, &Value)| {
        let text = if text.is_null() { "" } else { text.as_str()? };
        Some((key.clone(), Value::from(BASE64_STANDARD.encode(text))))
    };
    let Some(encoded) = texts.iter().map(encode).collect::<Option<Map<_, _>>>() else { return };
    match secret.entry("data").or_insert(Value::Null) {
        Value::Object(data) => data.extend(encoded),
        data @ Value::Null => *data = Value::Object(encoded),
        _ => return,
    }
    secret.remove("stringData");
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stripped(mut manifest: Value) -> Value {
        strip(&mut manifest);
        manifest
    }

    #[test]
    fn an_export_loses_what_its_cluster_wrote() {
        let role = stripped(json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "status": {},
            "metadata": {"name": "a", "uid": "1", "annotations": {LAST_APPLIED: "{}"}, "labels": {"a": "b", MANAGED_LABEL: "true"}},
            "aggregationRule": {}, "rules": [{}],
        }));
        assert_eq!(role["metadata"], json!({"name": "a", "labels": {"a": "b"}}));
        assert_eq!((role.get("rules"), role.get("status")), (None, None));
    }

    #[test]
    fn string_data_wins_over_data_as_on_the_server() {
        let secret = |texts| json!({"apiVersion": "v1", "kind": "Secret", "data": {"a": "eA==", "b": "eA=="}, "stringData": texts});
        let folded = stripped(secret(json!({"a": "y"})));
        assert_eq!((&folded["data"], folded.get("stringData")), (&json!({"a": "eQ==", "b": "eA=="}), None));
        assert_eq!(stripped(secret(json!({"a": 1}))), secret(json!({"a": 1})));
    }
}
