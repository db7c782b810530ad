//! Reads how a hook's Job or Pod stands, and what its pod says is wrong.

use pennant_manifest::health::{Health, health, is_suspended_job};
use pennant_runtime::text;
use serde_json::Value;

use crate::member::pod_cause::{containers, explained, of_pod};

const MESSAGE_BYTES: usize = 200;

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
    let with_causes =
        pods.iter().filter_map(|pod| Some((pod["metadata"]["creationTimestamp"].as_str(), cause_of(pod)?)));
    with_causes.max().map(|(_, cause)| cause)
}

/// A hook runs once, so its own last words and the registry's answer are worth having.
fn cause_of(pod: &Value) -> Option<String> {
    let cause = of_pod(pod)?;
    let states =
        containers(pod).flat_map(|container| [&container["state"]["terminated"], &container["state"]["waiting"]]);
    let mut failures = states.filter(|state| state["reason"] == "ErrImagePull" || state["exitCode"].as_i64() > Some(0));
    Some(match failures.find_map(|state| state["message"].as_str()) {
        Some(words) => format!("{cause}: {}", text::bounded(words.trim(), MESSAGE_BYTES)),
        None => cause,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_cause_is_that_of_the_container_in_trouble() {
        let cause_with = |state: Value| {
            let fine = json!({"name": "init", "state": {"terminated": {"exitCode": 0}}});
            let main = json!({"name": "main", "image": "task", "state": state});
            let status = json!({"initContainerStatuses": [fine], "containerStatuses": [main]});
            cause(&[json!({"spec": {"restartPolicy": "Never"}, "status": status})])
        };
        let killed = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}});
        assert_eq!(cause_with(killed).unwrap(), "container main exited with code 137 (OOMKilled)");
        let pulling = json!({"waiting": {"reason": "ErrImagePull", "message": "not found"}});
        assert_eq!(cause_with(pulling).unwrap(), "container main cannot pull image task (ImagePullBackOff): not found");
        assert_eq!(cause_with(json!({"waiting": {"reason": "ContainerCreating"}})), None);
    }
}
