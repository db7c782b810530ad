//! The parts that building any Kubernetes object needs.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Serialize;
use serde_json::Value;

pub fn cluster_scoped(name: &str) -> ObjectMeta {
    ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() }
}

pub fn namespaced(namespace: &str, name: &str) -> ObjectMeta {
    ObjectMeta { namespace: Some(namespace.into()), ..cluster_scoped(name) }
}

/// For lists of objects of several kinds. It also sorts the keys, which digests and agent.yaml depend on.
pub fn to_json(object: &impl Serialize) -> Value {
    // Only a map whose keys are not text could fail, and no Kubernetes type has one.
    serde_json::to_value(object).unwrap_or_default()
}
