//! Says in a few words what keeps a pod from working.
//!
//! The words are the same on every cluster and at every restart, so that the hub can group them and they cost no writes.

use pennant_runtime::{go_values, text};
use serde_json::Value;

const MESSAGE_BYTES: usize = 200;

/// `None` for a pod that works, or is only starting.
pub fn of_pod(pod: &Value) -> Option<String> {
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    let unscheduled = conditions.find(|it| it["type"] == "PodScheduled" && it["status"] == "False");
    let of_scheduler = |condition: &Value| match text_of(&condition["message"]) {
        "" => "a pod cannot be scheduled".into(),
        message => format!("a pod cannot be scheduled: {}", scheduling_obstacles(message)),
    };
    containers(pod).find_map(|container| of_container(pod, container)).or_else(|| unscheduled.map(of_scheduler))
}

/// What is left to say of a pod without a cause, which may only be slow.
pub fn unready_container(pod: &Value) -> Option<String> {
    let mut statuses = pod["status"]["containerStatuses"].as_array()?.iter();
    let container =
        statuses.find(|container| container["state"]["running"].is_object() && container["ready"] != true)?;
    Some(format!("container {} runs, but is not ready", text_of(&container["name"])))
}

pub fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    ["initContainerStatuses", "containerStatuses"]
        .into_iter()
        .filter_map(|list| pod["status"][list].as_array())
        .flatten()
}

fn of_container(pod: &Value, container: &Value) -> Option<String> {
    let name = container["name"].as_str().filter(|_| container["ready"] != true)?;
    let state = &container["state"];
    let waiting = &state["waiting"];
    let reason = text_of(&waiting["reason"]);
    // The kubelet goes back and forth between these, and only one has the registry's answer.
    if ["ErrImagePull", "ImagePullBackOff"].contains(&reason) {
        return Some(format!("container {name} cannot pull image {} (ImagePullBackOff)", image(pod, container)));
    }
    if !["", "ContainerCreating", "PodInitializing", "CrashLoopBackOff"].contains(&reason) {
        return Some(format!("container {name} cannot start ({})", without_pod(pod, &explained(waiting))));
    }
    let end = [&state["terminated"], &container["lastState"]["terminated"]].into_iter().find(|end| end.is_object());
    let Some(end) = end else {
        return (reason == "CrashLoopBackOff").then(|| format!("container {name} keeps crashing (CrashLoopBackOff)"));
    };
    let code = end["exitCode"].as_i64()?;
    let reason = end["reason"].as_str().unwrap_or("Error");
    let policy = pod["spec"]["restartPolicy"].as_str().unwrap_or("Always");
    if code == 0 && policy != "Always" {
        None
    } else if policy == "Never" {
        Some(format!("container {name} exited with code {code} ({reason})"))
    } else {
        Some(format!("container {name} keeps crashing (CrashLoopBackOff): it exited with code {code} ({reason})"))
    }
}

/// As the manifest spells it.
fn image<'a>(pod: &'a Value, status: &'a Value) -> &'a str {
    let specs = ["initContainers", "containers"].into_iter().filter_map(|list| pod["spec"][list].as_array());
    text_of(&specs.flatten().find(|spec| spec["name"] == status["name"]).unwrap_or(status)["image"])
}

/// Reads `0/5 nodes are available: 2 Insufficient cpu, 3 node(s) had …. preemption: …`, and leaves the counts out.
fn scheduling_obstacles(message: &str) -> String {
    let obstacles = message.split_once("nodes are available: ").map_or(message, |(_, obstacles)| obstacles);
    let obstacles = obstacles.split(". ").next().unwrap_or_default().trim_end_matches('.');
    let uncounted = |obstacle: &'_ str| obstacle.trim_start_matches(|c: char| c.is_ascii_digit()).trim().to_owned();
    let mut obstacles: Vec<_> = obstacles.split(", ").map(uncounted).collect();
    obstacles.sort();
    text::bounded(&obstacles.join(", "), 2 * MESSAGE_BYTES)
}

/// From a controller's words for a pod that it could not create.
pub fn of_refusal(message: &str) -> String {
    let refusal =
        [" is forbidden: ", " is invalid: ", "Error creating: "].iter().find_map(|start| message.split_once(start));
    let refusal = refusal.map_or(message, |(_, refusal)| refusal);
    // How full the quota is differs from cluster to cluster.
    let refusal = refusal.split(", used: ").next().unwrap_or_default();
    format!("its pods are refused: {}", text::bounded(&go_values::removed(refusal), 2 * MESSAGE_BYTES))
}

/// From the kubelet's words for a volume that it could not set up.
pub fn of_mount(message: &str) -> Option<String> {
    let (volume, cause) = message.strip_prefix("MountVolume.SetUp failed for volume ")?.split_once(" : ")?;
    Some(format!("a pod cannot mount volume {volume}: {}", text::bounded(cause, MESSAGE_BYTES)))
}

pub fn explained(state: &Value) -> String {
    let parts: Vec<_> = ["reason", "message"].iter().filter_map(|field| state[field].as_str()).map(str::trim).collect();
    text::bounded(&parts.join(": "), MESSAGE_BYTES)
}

/// The kubelet calls a pod `NAME_NAMESPACE(UID)`.
fn without_pod(pod: &Value, message: &str) -> String {
    let marks = ["name", "uid"].into_iter().filter_map(|field| pod["metadata"][field].as_str());
    marks.fold(message.to_owned(), |message, mark| {
        message.replace(&format!("{mark}_"), "…_").replace(&format!("({mark})"), "")
    })
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn cause_with(state: Value, last: Value) -> Option<String> {
        let status = json!({"name": "web", "image": "docker.io/library/web:2", "state": state, "lastState": last});
        of_pod(
            &json!({"spec": {"containers": [{"name": "web", "image": "web:2"}]}, "status": {"containerStatuses": [status]}}),
        )
    }

    #[test]
    fn a_crash_has_the_same_words_at_every_point_of_its_loop() {
        let ended = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled", "message": "at 12:00"}});
        let backing_off = json!({"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 20s, pod=web-1"}});
        for (state, last) in [(ended.clone(), json!({})), (backing_off, ended.clone()), (json!({"running": {}}), ended)]
        {
            let words = "container web keeps crashing (CrashLoopBackOff): it exited with code 137 (OOMKilled)";
            assert_eq!(cause_with(state, last).unwrap(), words);
        }
    }

    #[test]
    fn a_failing_pull_has_the_same_words_at_every_try_and_a_start_has_none() {
        let waiting = |reason: &str| cause_with(json!({"waiting": {"reason": reason, "message": reason}}), json!({}));
        assert_eq!(waiting("ErrImagePull").unwrap(), "container web cannot pull image web:2 (ImagePullBackOff)");
        assert_eq!(waiting("ErrImagePull"), waiting("ImagePullBackOff"));
        assert_eq!(waiting("ContainerCreating"), None);
    }

    #[test]
    fn the_size_of_a_cluster_and_the_name_of_a_pod_are_left_out() {
        let full = "0/12 nodes are available: 2 node(s) had untolerated taint {a.io/b: c}, 10 Insufficient cpu. preemption: 0/12 \
                    nodes are available: 12 No preemption victims found for incoming pod.";
        assert_eq!(scheduling_obstacles(full), "Insufficient cpu, node(s) had untolerated taint {a.io/b: c}");
        let refusal = "Error creating: pods \"web-1-x\" is forbidden: exceeded quota: small, requested: pods=1, used: pods=3, limited: pods=3";
        assert_eq!(of_refusal(refusal), "its pods are refused: exceeded quota: small, requested: pods=1");
    }
}
