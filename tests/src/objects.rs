//! Kubernetes objects as JSON values.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

/// One YAML document.
#[track_caller]
pub fn yaml(text: &str) -> Value {
    let mut documents = documents(text);
    assert_eq!(documents.len(), 1, "expected one YAML document");
    documents.remove(0)
}

/// Every YAML document that is not empty.
#[track_caller]
pub fn documents(text: &str) -> Vec<Value> {
    match serde_saphyr::from_multiple::<Value>(text) {
        Ok(documents) => documents.into_iter().filter(|document| !document.is_null()).collect(),
        Err(error) => panic!("invalid YAML: {error}"),
    }
}

/// The condition of that type in the object's status, or null.
pub fn condition<'a>(object: &'a Value, type_: &str) -> &'a Value {
    let conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.into_iter().find(|condition| condition["type"] == type_).unwrap_or(&Value::Null)
}

/// One key of a Secret, decoded.
#[track_caller]
pub fn secret_text(secret: &Value, key: &str) -> String {
    let Some(encoded) = secret["data"][key].as_str() else { panic!("the Secret has no key {key}") };
    String::from_utf8(BASE64_STANDARD.decode(encoded).expect("base64")).expect("UTF-8")
}

/// A `ClusterRegistration` with labels and no spec.
pub fn registration(name: &str, labels: &[(&str, &str)]) -> Value {
    let labels: serde_json::Map<_, _> = labels.iter().map(|(key, value)| (key.to_string(), json!(value))).collect();
    json!({"apiVersion": "pennant.dev/v1alpha1", "kind": "ClusterRegistration", "metadata": {"name": name, "labels": labels}})
}
