//! A stand-in for the scheduler and the kubelet. It binds pods to one node, reports a status and finishes deletions.
//! It runs nothing.
//!
//! A pod becomes ready, and a Job's pod succeeds, unless an image's name or the annotation [`STATE`] has one of these:
//!
//! | Word | The pod |
//! |---|---|
//! | `unready` | runs, and is not ready |
//! | `broken` | is in `CrashLoopBackOff`, or has failed if it may not restart |
//! | `missing` | is in `ImagePullBackOff` |
//! | `running` | runs and is ready, even in a Job |
//! | `manual` | is left to the test, also when it is deleted |
//!
//! The annotation wins, and can be changed. A status is written only when the word or an image changes.

use std::{collections::HashMap, net::Ipv4Addr, time::Duration};

use chrono::{SecondsFormat, Utc};
use futures::StreamExt;
use kube::{
    api::{ApiResource, DynamicObject, GroupVersionKind},
    runtime::{WatchStreamExt, watcher},
};
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use crate::{Api, ApiError, runtime};

pub const STATE: &str = "testbed.pennant.dev/state";
pub const NODE: &str = "node-1";

const WORDS: [&str; 5] = ["unready", "broken", "missing", "running", "manual"];
const JSON: &str = "application/json";

pub(crate) struct StandIn(JoinHandle<()>);

impl StandIn {
    pub fn start(api: &Api) -> Self {
        let labels = json!({"kubernetes.io/hostname": NODE, "kubernetes.io/os": "linux"});
        api.apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": NODE, "labels": labels}}));
        api.patch("node", "", NODE, &json!({"spec": {"taints": null}}));
        let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True", "reason": "StandIn"}]}});
        api.patch("node", "", &format!("{NODE}/status"), &ready);
        Self(runtime().spawn(run(api.clone())))
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.0.abort();
    }
}

async fn run(api: Api) {
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", "Pod"));
    let pods = kube::Api::<DynamicObject>::all_with(api.client(), &kind);
    let mut pods = watcher(pods, watcher::Config::default()).applied_objects().boxed();
    let mut reported = HashMap::new();
    while let Some(event) = pods.next().await {
        let Ok(pod) = event.map(|pod| json!(pod)) else {
            tokio::time::sleep(Duration::from_millis(200)).await;
            continue;
        };
        // A refusal means that the pod has changed or gone, and another event follows.
        while tend(&api, &pod, &mut reported).await.is_err_and(|error| matches!(error.code, 0 | 429 | 500..)) {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }
}

async fn tend(api: &Api, pod: &Value, reported: &mut HashMap<String, String>) -> Result<(), ApiError> {
    let metadata = |field: &str| pod["metadata"][field].as_str().unwrap_or_default();
    let path = format!("/api/v1/namespaces/{}/pods/{}", metadata("namespace"), metadata("name"));
    let uid = metadata("uid");
    let word = word(pod);
    let state = format!("{word} {}", json!(containers(pod).map(|container| &container["image"]).collect::<Vec<_>>()));
    if word == "manual" {
        return Ok(());
    }
    if !metadata("deletionTimestamp").is_empty() {
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid}});
        return api.request_async("DELETE", &path, Some((JSON, &options))).await.map(drop);
    }
    if pod["spec"]["nodeName"].is_null() {
        let binding = json!({"metadata": {"name": metadata("name"), "uid": uid}, "target": {"name": NODE}});
        return api.request_async("POST", &format!("{path}/binding"), Some((JSON, &binding))).await.map(drop);
    }
    if reported.get(uid) != Some(&state) {
        let next = Ipv4Addr::from_bits(Ipv4Addr::new(10, 244, 0, 2).to_bits() + reported.len() as u32).to_string();
        let status = status(pod, word, pod["status"]["podIP"].as_str().unwrap_or(&next));
        let patch = json!({"metadata": {"uid": uid}, "status": status});
        api.request_async("PATCH", &format!("{path}/status"), Some(("application/merge-patch+json", &patch))).await?;
        reported.insert(uid.to_owned(), state);
    }
    Ok(())
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    pod["spec"]["containers"].as_array().into_iter().flatten()
}

fn word(pod: &Value) -> &'static str {
    let images = containers(pod).map(|container| &container["image"]);
    let mut texts = std::iter::once(&pod["metadata"]["annotations"][STATE]).chain(images).filter_map(Value::as_str);
    match texts.find_map(|text| WORDS.into_iter().find(|word| text.contains(word))) {
        Some(word) => word,
        None if pod["metadata"]["ownerReferences"][0]["kind"] == "Job" => "done",
        None => "running",
    }
}

fn status(pod: &Value, word: &str, address: &str) -> Value {
    let now = Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true);
    let ended = |code: i32, reason: &str| json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": now, "finishedAt": now}});
    let (phase, state, restarts) = match word {
        "done" => ("Succeeded", ended(0, "Completed"), 0),
        "broken" if pod["spec"]["restartPolicy"] == "Never" => ("Failed", ended(1, "Error"), 0),
        "broken" => ("Running", json!({"waiting": {"reason": "CrashLoopBackOff"}}), 3),
        "missing" => ("Pending", json!({"waiting": {"reason": "ImagePullBackOff"}}), 0),
        _ => ("Running", json!({"running": {"startedAt": now}}), 0),
    };
    let ready = word == "running";
    let container = |container: &Value, ready: bool, state: &Value, restarts: i32| {
        json!({"name": container["name"], "image": container["image"], "imageID": "", "ready": ready,
               "started": state.get("running").is_some(), "restartCount": restarts, "state": state,
               "lastState": if restarts > 0 { ended(1, "Error") } else { json!({}) }})
    };
    let init = pod["spec"]["initContainers"].as_array().into_iter().flatten();
    let conditions = [("PodScheduled", true), ("Initialized", true), ("ContainersReady", ready), ("Ready", ready)].map(
        |(type_, is)| json!({"type": type_, "status": if is { "True" } else { "False" }, "lastTransitionTime": now}),
    );
    json!({
        "phase": phase,
        "startTime": now,
        "podIP": address,
        "podIPs": [{"ip": address}],
        "conditions": conditions,
        "initContainerStatuses": init.map(|spec| container(spec, true, &ended(0, "Completed"), 0)).collect::<Vec<_>>(),
        "containerStatuses": containers(pod).map(|spec| container(spec, ready, &state, restarts)).collect::<Vec<_>>(),
    })
}
