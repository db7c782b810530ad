//! Explains why Kubernetes does not finish deleting a namespace.

use serde_json::Value;

/// What the namespace controller has failed at, such as discovery while an aggregated API is down, and the next step.
pub fn obstacle(namespace: &Value) -> Option<String> {
    let failure = namespace["status"]["conditions"].as_array()?.iter().find(|condition| is_failure(condition))?;
    Some(format!("{}; mend that, beginning with `kubectl get apiservices`", failure["message"].as_str()?))
}

fn is_failure(condition: &Value) -> bool {
    condition["status"] == "True" && condition["type"].as_str().is_some_and(|type_| type_.ends_with("Failure"))
}
