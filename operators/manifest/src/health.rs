//! Whether an object is rolled out and healthy at its generation: kstatus's rules, and stricter ones for Jobs and Pods.

use serde_json::Value;

use crate::identity::group_and_kind;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    Healthy,
    Progressing(String),
    Failed(String),
    /// A claim of this StorageClass that no pod uses yet. It is healthy if the class waits for a first consumer.
    Unconsumed(String),
}

use Health::{Failed, Healthy, Progressing};

pub fn health(object: &Value) -> Health {
    let generation = object["metadata"]["generation"].as_i64();
    let is_stale = |observed: &Value| observed.as_i64().zip(generation).is_some_and(|(seen, now)| seen != now);
    let kind = group_and_kind(object);
    if kind == ("batch", "Job")
        && let Some(finished) = finished_job(object)
    {
        return finished;
    }
    if !object["metadata"]["deletionTimestamp"].is_null() {
        return Progressing("it is being deleted".into());
    }
    // A pod that has ended is no longer looked at by its kubelet.
    if kind == ("", "Pod") {
        return pod(object);
    }
    if is_stale(&object["status"]["observedGeneration"]) {
        return unobserved();
    }
    if let Some(reconciling) = holds(object, "Reconciling", "True") {
        return Progressing(explain(reconciling));
    }
    if let Some(stalled) = holds(object, "Stalled", "True") {
        return Failed(explain(stalled));
    }
    match kind {
        ("apps", _) | ("policy", "PodDisruptionBudget") if is_unseen(object) => unobserved(),
        ("apps", "Deployment") => deployment(object),
        ("apps", "StatefulSet") => stateful_set(object),
        ("apps", "DaemonSet") => {
            let counts = ["currentNumberScheduled", "updatedNumberScheduled", "numberAvailable", "numberReady"];
            pods(object, count(object, "desiredNumberScheduled"), &counts)
        }
        ("apps", "ReplicaSet") => match holds(object, "ReplicaFailure", "True") {
            Some(failure) => Progressing(explain(failure)),
            None => replicas(object, &["fullyLabeledReplicas", "availableReplicas", "readyReplicas"]),
        },
        ("batch", "Job") => Progressing("it has not completed".into()),
        ("", "PersistentVolumeClaim") => volume_claim(object),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => match holds(object, "NamesAccepted", "False") {
            Some(refused) => Failed(explain(refused)),
            None if holds(object, "Established", "True").is_some() => Healthy,
            None => Progressing("it is not established".into()),
        },
        _ => match condition(object, "Ready") {
            Some(ready) if is_stale(&ready["observedGeneration"]) => unobserved(),
            Some(ready) if ready["status"] != "True" => Progressing(explain(ready)),
            _ => Healthy,
        },
    }
}

fn is_unseen(object: &Value) -> bool {
    object["kind"] != "ControllerRevision" && count(object, "observedGeneration") == 0
}

fn unobserved() -> Health {
    Progressing("its controller has not seen this generation".into())
}

fn deployment(object: &Value) -> Health {
    let progress = condition(object, "Progressing");
    if let Some(late) = progress.filter(|progress| progress["reason"] == "ProgressDeadlineExceeded") {
        return Failed(explain(late));
    }
    if let Some(failure) = holds(object, "ReplicaFailure", "True") {
        return Progressing(explain(failure));
    }
    let is_rolling = progress.is_some_and(|progress| progress["reason"] != "NewReplicaSetAvailable");
    match replicas(object, &["updatedReplicas", "availableReplicas", "readyReplicas"]) {
        Healthy if is_rolling || holds(object, "Available", "True").is_none() => {
            Progressing("its rollout is not complete".into())
        }
        other => other,
    }
}

fn stateful_set(object: &Value) -> Health {
    let strategy = &object["spec"]["updateStrategy"];
    let status = &object["status"];
    if strategy["type"] == "OnDelete" {
        return Healthy;
    }
    match (replicas(object, &["readyReplicas"]), strategy["rollingUpdate"]["partition"].as_i64()) {
        (Healthy, Some(partition)) => pods(object, wanted(object).saturating_sub(partition), &["updatedReplicas"]),
        (Healthy, None) if status["currentRevision"] != status["updateRevision"] => {
            Progressing("its rollout is not complete".into())
        }
        (other, _) => other,
    }
}

fn replicas(object: &Value, counts: &[&str]) -> Health {
    let wanted = wanted(object);
    let running = count(object, "replicas");
    match pods(object, wanted, counts) {
        Healthy if running > wanted => Progressing(format!(
            "it still has {running} pods instead of {wanted}; if that lasts, see why a new one is not ready"
        )),
        other => other,
    }
}

fn pods(object: &Value, wanted: i64, counts: &[&str]) -> Health {
    let short = counts.iter().find(|field| count(object, field) < wanted);
    short.map_or(Healthy, |field| Progressing(format!("{field} is {} of {wanted}", count(object, field))))
}

fn pod(object: &Value) -> Health {
    let status = &object["status"];
    let mut containers = status["containerStatuses"].as_array().into_iter().flatten();
    match status["phase"].as_str().unwrap_or("Pending") {
        "Succeeded" => Healthy,
        "Failed" => Failed(format!("it has failed. {}", status["message"].as_str().unwrap_or_default()).trim().into()),
        "Running" if holds(object, "Ready", "True").is_some() => Healthy,
        _ if containers.any(|container| container["state"]["waiting"]["reason"] == "CrashLoopBackOff") => {
            Failed("a container is in CrashLoopBackOff".into())
        }
        phase => Progressing(format!("it is {phase} and not ready")),
    }
}

fn finished_job(object: &Value) -> Option<Health> {
    if let Some(failed) = holds(object, "Failed", "True") {
        Some(Failed(explain(failed)))
    } else if holds(object, "Complete", "True").is_some() {
        Some(Healthy)
    } else {
        None
    }
}

fn volume_claim(object: &Value) -> Health {
    let has_consumer = !object["metadata"]["annotations"]["volume.kubernetes.io/selected-node"].is_null();
    let class = object["spec"]["storageClassName"].as_str().filter(|class| !class.is_empty());
    match (object["status"]["phase"].as_str(), class) {
        (Some("Bound"), _) => Healthy,
        (Some("Lost"), _) => Failed("it has lost its volume".into()),
        (_, Some(class)) if !has_consumer && object["spec"]["volumeName"].is_null() => Health::Unconsumed(class.into()),
        _ => Progressing("it is not bound".into()),
    }
}

fn wanted(object: &Value) -> i64 {
    object["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn count(object: &Value, field: &str) -> i64 {
    object["status"][field].as_i64().unwrap_or(0)
}

fn condition<'a>(object: &'a Value, type_: &str) -> Option<&'a Value> {
    object["status"]["conditions"].as_array()?.iter().find(|condition| condition["type"] == type_)
}

fn holds<'a>(object: &'a Value, type_: &str, status: &str) -> Option<&'a Value> {
    condition(object, type_).filter(|condition| condition["status"] == status)
}

fn explain(condition: &Value) -> String {
    let text = |field: &str| condition[field].as_str().filter(|text| !text.is_empty());
    let state = format!("{} is {}", text("type").unwrap_or_default(), text("status").unwrap_or("Unknown"));
    match text("message").or(text("reason")) {
        Some(cause) => format!("{state}: {}", &cause[..cause.floor_char_boundary(512)]),
        None => state,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_is_judged_by_its_own_status() {
        let is = |type_: &str, status: &str| json!({"conditions": [{"type": type_, "status": status}]});
        let rolled = |total| {
            json!({"observedGeneration": 2, "replicas": total, "updatedReplicas": 1, "availableReplicas": 1, "readyReplicas": 1,
                "conditions": [{"type": "Available", "status": "True"}]})
        };
        for (api_version, kind, status, expected) in [
            ("v1", "ConfigMap", Value::Null, "Healthy"),
            ("apps/v1", "Deployment", rolled(1), "Healthy"),
            ("apps/v1", "Deployment", rolled(2), "Progressing"),
            ("apps/v1", "DaemonSet", json!({"desiredNumberScheduled": 0}), "Progressing"),
            ("apps/v1", "StatefulSet", rolled(1), "Healthy"),
            ("batch/v1", "Job", json!({"active": 1}), "Progressing"),
            ("batch/v1", "Job", is("Complete", "True"), "Healthy"),
            ("batch/v1", "Job", is("Failed", "True"), "Failed"),
            ("v1", "Pod", json!({"phase": "Failed"}), "Failed"),
            ("x.io/v1", "A", json!({"observedGeneration": 1}), "Progressing"),
            ("x.io/v1", "A", is("Ready", "False"), "Progressing"),
            ("x.io/v1", "A", is("Stalled", "True"), "Failed"),
            ("x.io/v1", "A", json!("nonsense"), "Healthy"),
        ] {
            let object =
                json!({"apiVersion": api_version, "kind": kind, "metadata": {"generation": 2}, "status": status});
            assert!(format!("{:?}", health(&object)).starts_with(expected), "{object}: {:?}", health(&object));
        }
    }
}
