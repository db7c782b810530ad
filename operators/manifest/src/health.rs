//! Whether an object is rolled out and healthy at its generation: kstatus's rules, with two more.
//!
//! What the spec itself holds back is not waited for, and nothing is healthy while its status says that it does not serve.

use serde_json::Value;

use crate::{
    edit::items,
    identity::{group_and_kind, is_built_in_group},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    Healthy,
    Progressing(String),
    Failed(String),
    /// A claim of this StorageClass that no pod uses yet. It is healthy if the class waits for a first consumer.
    Unconsumed(String),
}

use Health::{Failed, Healthy, Progressing};

/// The conditions by which custom resources and APIServices say that they serve.
const SERVING: [&str; 5] = ["Ready", "Available", "Accepted", "Programmed", "Healthy"];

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
    if !is_built_in_group(kind.0) && (object["spec"]["suspend"] == true || object["spec"]["paused"] == true) {
        return suspended(object);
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
        ("apps", _) | ("", "ReplicationController") | ("policy", "PodDisruptionBudget") if is_unseen(object) => {
            unobserved()
        }
        ("apps", "Deployment") => deployment(object),
        ("apps", "StatefulSet") => stateful_set(object),
        ("apps", "DaemonSet") => daemon_set(object),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => match holds(object, "ReplicaFailure", "True") {
            Some(failure) => Progressing(explain(failure)),
            None => replicas(object, &["fullyLabeledReplicas", "availableReplicas", "readyReplicas"]),
        },
        ("batch", "Job") if is_suspended_job(object) => Healthy,
        ("batch", "Job") => Progressing("it has not completed".into()),
        ("", "PersistentVolumeClaim") => volume_claim(object),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => match holds(object, "NamesAccepted", "False") {
            Some(refused) => Failed(explain(refused)),
            None if holds(object, "Established", "True").is_some() => Healthy,
            None => Progressing("it is not established".into()),
        },
        ("apiregistration.k8s.io", "APIService") if condition(object, "Available").is_none() => unobserved(),
        _ => {
            let mut serving = SERVING.iter().filter_map(|type_| condition(object, type_));
            match serving.find(|serving| is_stale(&serving["observedGeneration"]) || serving["status"] != "True") {
                Some(stale) if is_stale(&stale["observedGeneration"]) => unobserved(),
                Some(unmet) => Progressing(explain(unmet)),
                None => other_failure(object).unwrap_or(Healthy),
            }
        }
    }
}

/// Whether this is a Job that has not ended, and whose spec lets it run no pod.
pub fn is_suspended_job(object: &Value) -> bool {
    group_and_kind(object) == ("batch", "Job")
        && (object["spec"]["suspend"] == true || object["spec"]["parallelism"] == 0)
        && finished_job(object).is_none()
}

/// Whether a workload has pods from an earlier template, as a healthy one may if its spec holds the update back.
pub fn has_outdated_pods(object: &Value) -> bool {
    match group_and_kind(object) {
        ("apps", "Deployment" | "StatefulSet") => count(object, "updatedReplicas") < count(object, "replicas"),
        ("apps", "DaemonSet") => count(object, "updatedNumberScheduled") < count(object, "currentNumberScheduled"),
        _ => false,
    }
}

/// Its controller leaves it alone, so only what that has last found against it counts.
fn suspended(object: &Value) -> Health {
    if let Some(stalled) = holds(object, "Stalled", "True") {
        return Failed(explain(stalled));
    }
    SERVING.iter().find_map(|type_| holds(object, type_, "False")).map_or(Healthy, |unmet| Progressing(explain(unmet)))
}

/// What a status says outside its own conditions: in its phase, of a route's gateways, or of a load balancer's ports.
fn other_failure(object: &Value) -> Option<Health> {
    let status = &object["status"];
    if status["phase"] == "Failed" {
        return Some(Failed("its phase is Failed".into()));
    }
    let mut of_parents = items(&status["parents"]).flat_map(|parent| items(&parent["conditions"]));
    let is_refusal = |condition: &&Value| {
        condition["status"] == "False" && matches!(condition["type"].as_str(), Some("Accepted" | "ResolvedRefs"))
    };
    if let Some(refusal) = of_parents.find(is_refusal) {
        return Some(Progressing(explain(refusal)));
    }
    let mut ports = items(&status["loadBalancer"]["ingress"]).flat_map(|ingress| items(&ingress["ports"]));
    let error = ports.find_map(|port| port["error"].as_str())?;
    Some(Progressing(format!("its load balancer reports {}", bounded(error))))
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
    // It gets no new ReplicaSet, not even its first.
    if object["spec"]["paused"] == true {
        return pods(object, wanted(object).min(count(object, "replicas")), &["availableReplicas"]);
    }
    let is_rolling = progress.is_some_and(|progress| progress["reason"] != "NewReplicaSetAvailable");
    match replicas(object, &["updatedReplicas", "availableReplicas", "readyReplicas"]) {
        Healthy if is_rolling || holds(object, "Available", "True").is_none() => {
            Progressing("its rollout is not complete".into())
        }
        other => other,
    }
}

fn daemon_set(object: &Value) -> Health {
    let counts: &[&str] = match object["spec"]["updateStrategy"]["type"].as_str() {
        Some("OnDelete") => &["currentNumberScheduled", "numberAvailable", "numberReady"],
        _ => &["currentNumberScheduled", "updatedNumberScheduled", "numberAvailable", "numberReady"],
    };
    pods(object, count(object, "desiredNumberScheduled"), counts)
}

fn stateful_set(object: &Value) -> Health {
    let strategy = &object["spec"]["updateStrategy"];
    let status = &object["status"];
    if strategy["type"] == "OnDelete" {
        return replicas(object, &["readyReplicas"]);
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
    let mut containers = items(&status["containerStatuses"]);
    match status["phase"].as_str().unwrap_or("Pending") {
        "Succeeded" => Healthy,
        "Pending" if items(&object["spec"]["schedulingGates"]).next().is_some() => Healthy,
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
        Some(cause) => format!("{state}: {}", bounded(cause)),
        None => state,
    }
}

fn bounded(text: &str) -> &str {
    &text[..text.floor_char_boundary(512)]
}

#[cfg(test)]
mod tests;
