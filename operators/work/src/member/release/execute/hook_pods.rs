//! Reads how a hook's Job or Pod stands, and what its pod says is wrong.

use pennant_manifest::health::{Health, health, is_suspended_job};
use pennant_runtime::text;
use serde_json::Value;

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

fn cause_of(pod: &Value) -> Option<String> {
    let of_container = |container: &Value| {
        let name = container["name"].as_str()?;
        let ends = [&container["state"]["terminated"], &container["lastState"]["terminated"]];
        if let Some(end) = ends.into_iter().find(|end| end["exitCode"].as_i64().is_some_and(|code| code != 0)) {
            return Some(format!("container {name} exited with code {} ({})", end["exitCode"], explained(end)));
        }
        let waiting = &container["state"]["waiting"];
        let is_routine = ["ContainerCreating", "PodInitializing"].contains(&waiting["reason"].as_str()?);
        if is_routine { None } else { Some(format!("container {name} is in {}", explained(waiting))) }
    };
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    let unscheduled =
        conditions.find(|condition| condition["type"] == "PodScheduled" && condition["status"] == "False");
    containers(pod).find_map(of_container).or_else(|| unscheduled.map(|it| format!("its pod is {}", explained(it))))
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    ["initContainerStatuses", "containerStatuses"]
        .into_iter()
        .filter_map(|list| pod["status"][list].as_array())
        .flatten()
}

fn explained(state: &Value) -> String {
    let parts: Vec<_> = ["reason", "message"].iter().filter_map(|field| state[field].as_str()).map(str::trim).collect();
    text::bounded(&parts.join(": "), MESSAGE_BYTES)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_cause_is_that_of_the_container_in_trouble() {
        let cause_with = |state: Value| {
            let fine = json!({"name": "init", "state": {"terminated": {"exitCode": 0}}});
            cause(&[
                json!({"status": {"initContainerStatuses": [fine], "containerStatuses": [{"name": "main", "state": state}]}}),
            ])
        };
        let killed = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}});
        assert_eq!(cause_with(killed).unwrap(), "container main exited with code 137 (OOMKilled)");
        let pulling = json!({"waiting": {"reason": "ErrImagePull", "message": "not found"}});
        assert_eq!(cause_with(pulling).unwrap(), "container main is in ErrImagePull: not found");
        assert_eq!(cause_with(json!({"waiting": {"reason": "ContainerCreating"}})), None);
    }
}
