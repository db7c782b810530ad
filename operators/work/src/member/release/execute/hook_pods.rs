//! Reads how a hook's Job or Pod stands, and what its pod says is wrong.

use pennant_manifest::health::{Health, health, is_suspended_job};
use serde_json::Value;

use crate::member::pod_cause::{containers, explained, of_pod};

/// `None` until it has ended. A failure comes with the cause that the object itself gives.
pub fn ending(object: &Value) -> Option<Result<(), String>> {
    if object["kind"] == "Pod" {
        return match object["status"]["phase"].as_str()? {
            "Succeeded" => Some(Ok(())),
            "Failed" => Some(Err(explained(&object["status"]))),
            _ => None,
        };
    }
    match health(object) {
        Health::Healthy if !is_suspended_job(object) => Some(Ok(())),
        Health::Failed(cause) => Some(Err(cause)),
        _ => None,
    }
}

pub fn is_running(pod: &Value) -> bool {
    containers(pod).any(|container| container["state"]["running"].is_object())
}

/// Why the newest pod that has a problem does not succeed.
pub fn cause(pods: &[Value]) -> Option<String> {
    let with_causes = pods.iter().filter_map(|pod| Some((pod["metadata"]["creationTimestamp"].as_str(), of_pod(pod)?)));
    with_causes.max().map(|(_, cause)| cause)
}
