//! What a Work says of a workload that is not available, of drift, and of a change that is refused.

use pennant_testbed::{condition, eventually, holds, kubelet::STATE};
use serde_json::{Value, json};

use crate::{objects::*, scene::Scene};

#[track_caller]
fn wait_cause(scene: &Scene, ordinal: usize, cause: &str) -> Value {
    scene.wait_for(|work| work["status"]["manifestConditions"][ordinal]["conditions"][1]["message"] == cause)
}

#[test]
fn an_unavailable_workload_has_the_cause_from_its_pods_as_that_changes() {
    let scene = Scene::new("causes");
    let mut web = deployment("web", 1);
    container(&mut web)["image"] = json!("missing:2");
    let name = container(&mut web)["name"].as_str().unwrap().to_owned();
    let mut later = config_map("later", "1");
    later["metadata"]["annotations"] = json!({"pennant.dev/wave": "1"});
    scene.send(&[web, later], json!({}));
    let unpulled = format!("container {name} cannot pull image missing:2 (ImagePullBackOff)");
    assert_says(&condition(&wait_cause(&scene, 0, &unpulled), "Applied")["message"], &unpulled);

    let pod = scene.names("pods").remove(0);
    let set_state =
        |state: &str| scene.patch_as("test", "pod", &pod, json!({"metadata": {"annotations": {STATE: state}}}));
    set_state("broken");
    wait_cause(
        &scene,
        0,
        &format!("container {name} keeps crashing (CrashLoopBackOff): it exited with code 1 (Error)"),
    );

    set_state("manual");
    let message = "0/7 nodes are available: 7 Insufficient memory. preemption: 0/7 nodes are available.";
    let unscheduled = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message});
    let status = json!({"status": {"conditions": [unscheduled], "containerStatuses": []}});
    scene.member.patch("pod", "causes", &format!("{pod}/status"), &status);
    wait_cause(&scene, 0, "a pod cannot be scheduled: Insufficient memory");
    set_state("running");
    scene.wait("Ready");
}

#[test]
fn a_quota_that_refuses_pods_is_named() {
    let scene = Scene::new("refused-pods");
    scene.kubectl("create quota none --hard=pods=0");
    let full = json!({"status": {"hard": {"pods": "0"}, "used": {"pods": "0"}}});
    scene.member.patch("resourcequota", &scene.namespace, "none/status", &full);
    eventually("the quota is in force", || {
        let trial = ["-n", &scene.namespace, "run", "trial", "--image=a", "--dry-run=server"];
        let output = scene.member.kubectl(trial).run();
        holds(output.to_string().contains("exceeded quota"), output)
    });
    // Only the first has the refusal in its own status.
    scene.send(&[deployment("web", 1), job("task", "task")], json!({}));
    for ordinal in 0..2 {
        wait_cause(&scene, ordinal, "its pods are refused: exceeded quota: none, requested: pods=1");
    }
}

#[test]
fn drift_is_told_by_its_fields_and_who_changed_them() {
    let scene = Scene::new("told-drift");
    let wait_event = |words: &str| {
        eventually(&format!("an Event says {words:?}"), || {
            let events = scene.hub.list("events", &scene.member.namespace);
            let messages = events.iter().filter_map(|event| event["message"].as_str());
            let said: Vec<_> = messages.filter(|message| message.contains("told-drift/")).collect();
            holds(said.iter().any(|message| message.contains(words)), said.join("\n"))
        })
    };
    let settings =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"x": "1", "y": "1"}});
    scene.deliver(std::slice::from_ref(&settings), json!({}));
    scene.patch_as("tuner", "configmap", "a", json!({"data": {"x": "2", "y": "2"}}));
    wait_event("ConfigMap told-drift/a was changed by tuner in /data/x, /data/y");
    scene.deliver(&[settings], json!({"drift": "Report"}));
    scene.patch_as("other", "configmap", "a", json!({"data": {"y": "3"}}));
    wait_event("changed on the member by other in /data/y;");
}

#[test]
fn a_refused_change_has_its_field_and_no_dump_of_the_value() {
    let scene = Scene::new("no-dumps");
    let claim = |mode: &str| {
        let spec = json!({"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}});
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec})
    };
    let mut web = deployment("web", 0);
    scene.deliver(&[job("task", "one"), web.clone(), claim("ReadWriteOnce")], json!({}));
    web["spec"]["selector"]["matchLabels"]["tier"] = json!("web");
    web["spec"]["template"]["metadata"]["labels"]["tier"] = json!("web");
    scene.send(&[job("task", "two"), web, claim("ReadWriteMany")], json!({}));
    let work = scene.wait_reason("Immutable");
    let points = ["spec.template: field is immutable", "spec.selector: field is immutable", "spec is immutable"];
    for (message, point) in applied(&work, "message").into_iter().zip(points) {
        assert!(message.contains(point) && !message.contains(['{', '\n']), "{message}");
    }
}
