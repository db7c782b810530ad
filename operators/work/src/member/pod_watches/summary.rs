//! The little that is kept of a pod and of a warning, and the cause that they add up to for a workload.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::Value;

use crate::member::{
    model::workload::{Reference, Workload},
    pod_cause,
};

#[derive(Debug, PartialEq)]
pub struct Pod {
    itself: Reference,
    controller: Option<Reference>,
    created: Option<DateTime<Utc>>,
    /// Tells the pods of one revision of the workload from those of another.
    template: Option<String>,
    is_pending: bool,
    cause: Option<String>,
    unready: Option<String>,
}

/// An Event about a pod that could not be created, or about a volume that could not be mounted.
#[derive(Debug, PartialEq)]
pub struct Warning {
    pub about: Reference,
    at: Option<DateTime<Utc>>,
    pub cause: String,
}

fn time(value: &Value) -> Option<DateTime<Utc>> {
    value.as_str()?.parse().ok()
}

impl Pod {
    /// `None` for one that says nothing about its workload: it is being deleted, or was evicted and replaced.
    pub fn of(pod: &Value) -> Option<Self> {
        let metadata = &pod["metadata"];
        let mut owners = metadata["ownerReferences"].as_array().into_iter().flatten();
        let controller =
            owners.find(|owner| owner["controller"] == true).and_then(|it| Reference::deserialize(it).ok());
        let is_replaced = pod["status"]["phase"] == "Failed" && pod["spec"]["restartPolicy"] == "Always";
        if is_replaced || !metadata["deletionTimestamp"].is_null() {
            return None;
        }
        let labels = &metadata["labels"];
        Some(Self {
            itself: Reference { uid: metadata["uid"].as_str()?.into(), ..Reference::default() },
            controller,
            created: time(&metadata["creationTimestamp"]),
            template: labels["pod-template-hash"]
                .as_str()
                .or(labels["controller-revision-hash"].as_str())
                .map(Into::into),
            is_pending: pod["status"]["phase"] == "Pending",
            cause: pod_cause::of_pod(pod),
            unready: pod_cause::unready_container(pod),
        })
    }

    pub fn is_of(&self, workload: &Workload) -> bool {
        self.controller.iter().chain([&self.itself]).any(|reference| workload.is_behind(reference))
    }
}

impl Warning {
    pub fn of(event: &Value) -> Option<Self> {
        let message = event["message"].as_str()?.trim_start_matches("(combined from similar events): ");
        let cause = match event["reason"].as_str()? {
            "FailedCreate" => pod_cause::of_refusal(message),
            "FailedMount" => pod_cause::of_mount(message)?,
            _ => return None,
        };
        let times = [&event["lastTimestamp"], &event["series"]["lastObservedTime"], &event["eventTime"]];
        let at = times.into_iter().filter_map(time).max();
        Some(Self { about: Reference::deserialize(&event["involvedObject"]).ok()?, at, cause })
    }
}

/// The pods and warnings are those of the workload's namespace.
pub fn cause(workload: &Workload, pods: &[Arc<Pod>], warnings: &[Arc<Warning>]) -> Option<String> {
    let mut own: Vec<_> = pods.iter().filter(|pod| pod.is_of(workload)).collect();
    // The oldest first, since a later one may come and go.
    own.sort_by_key(|pod| (pod.created, &pod.itself.uid));
    let newest = own.last().copied();
    own.retain(|pod| newest.is_some_and(|newest| newest.template == pod.template));

    let last_about = |is_about: &dyn Fn(&Reference) -> bool| {
        warnings.iter().filter(|warning| is_about(&warning.about)).max_by_key(|warning| (warning.at, &warning.cause))
    };
    // An Event outlasts its cause, but a pod that was created since then shows that to be gone.
    let refusal = last_about(&|about| workload.is_behind(about))
        .filter(|refusal| newest.is_none_or(|newest| newest.created <= refusal.at));
    let unmounted =
        || own.iter().filter(|pod| pod.is_pending).find_map(|pod| last_about(&|about| about.uid == pod.itself.uid));
    let of_pods = own.iter().find_map(|pod| pod.cause.as_ref());
    let unready = own.iter().find_map(|pod| pod.unready.as_ref());
    of_pods.or_else(|| unmounted().or(refusal).map(|warning| &warning.cause)).or(unready).cloned()
}
