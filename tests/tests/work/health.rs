//! When a Work is Available.

use serde_json::json;

use crate::{
    objects::*,
    scene::{BROKEN_APIS, Scene},
};

#[test]
fn a_custom_resource_follows_its_crd_and_is_judged_by_its_conditions() {
    let scene = Scene::new("custom");
    scene.deliver(&[widget("health.test/v1", "w"), widgets("health.test", &[("v1", true)])], json!({}));
    scene.wait("Ready");
    let path = "/apis/health.test/v1/namespaces/custom/widgets/w/status";
    for (type_, status, reason) in [
        ("Ready", "False", "Progressing"),
        ("Stalled", "True", "Failed"),
        ("Available", "False", "Progressing"),
        ("Ready", "True", "Available"),
    ] {
        let patch = json!({"status": {"conditions": [{"type": type_, "status": status}]}});
        scene.member.request("PATCH", path, Some(("application/merge-patch+json", &patch))).unwrap();
        scene.wait_reason(reason);
    }
}

#[test]
fn a_claim_may_wait_for_its_first_consumer() {
    let scene = Scene::new("first-consumer");
    let class = json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "late"},
        "provisioner": "example.com/disks", "volumeBindingMode": "WaitForFirstConsumer"});
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
        "spec": {"storageClassName": "late", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}});
    scene.deliver(&[class, claim], json!({}));
    scene.wait("Ready");
}

#[test]
fn a_rollout_must_finish() {
    let scene = Scene::new("rollout");
    let mut web = deployment("web", 1);
    scene.deliver(&[web.clone()], json!({}));
    scene.wait("Ready");
    container(&mut web)["image"] = json!("unready");
    let work = scene.deliver(&[web], json!({}));
    assert_eq!(line(&work, 0)["conditions"][1]["status"], "False");
    assert_says(&scene.wait("Reconciling")["status"]["conditions"], "Deployment rollout/web");
}

#[test]
fn a_finished_job_is_not_run_again_once_its_time_to_live_removes_it() {
    let scene = Scene::new("jobs");
    let mark = scene.hub.audit_mark();
    let jobs = [job("good", "job"), job("bad", "broken")];
    scene.send(&jobs, json!({}));
    scene.wait_for(|work| {
        line(work, 0)["conditions"][1]["status"] == "True" && line(work, 1)["conditions"][1]["reason"] == "Failed"
    });
    ["good", "bad"].iter().for_each(|name| scene.member.wait_gone("job", "jobs", name));
    let work = scene.deliver(&[jobs[0].clone(), jobs[1].clone(), config_map("more", "1")], json!({}));
    assert_eq!(line(&work, 0)["conditions"][1]["status"], "True");
    scene.wait_reason("Failed");
    // Nor in a Work that takes it over, as after a placement was renamed.
    let next = scene.sibling("next");
    next.send(&jobs[..1], json!({}));
    next.wait("Ready");
    assert_eq!(
        scene
            .hub
            .pennant_writes_since(mark)
            .iter()
            .filter(|write| write.namespace == "jobs" && write.resource == "jobs")
            .count(),
        2
    );
}

#[test]
fn a_rollout_that_the_spec_holds_back_is_not_waited_for() {
    let scene = Scene::new("held-back");
    let kinds = ["DaemonSet", "StatefulSet", "StatefulSet", "Deployment"];
    let mut manifests = [0, 1, 2, 3].map(|at| deployment(&format!("web-{at}"), 1));
    manifests.iter_mut().zip(kinds).for_each(|(manifest, kind)| manifest["kind"] = json!(kind));
    manifests[0]["spec"].as_object_mut().unwrap().remove("replicas");
    manifests[0]["spec"]["updateStrategy"] = json!({"type": "OnDelete"});
    manifests[1]["spec"]["updateStrategy"] = json!({"type": "OnDelete"});
    manifests[2]["spec"]["updateStrategy"] = json!({"rollingUpdate": {"partition": 1}});
    scene.deliver(&manifests, json!({}));
    scene.wait("Ready");
    let pods = scene.uids("pods");

    manifests[3]["spec"]["paused"] = json!(true);
    manifests.iter_mut().for_each(|manifest| container(manifest)["image"] = json!("web:2"));
    scene.deliver(&manifests, json!({}));
    scene.wait("Ready");
    assert_eq!((pods.len(), scene.uids("pods")), (4, pods));
}

#[test]
fn a_suspended_job_is_not_waited_for_and_has_not_ended() {
    let scene = Scene::new("suspended");
    let mut held = job("held", "running");
    held["spec"]["suspend"] = json!(true);
    scene.deliver(&[held.clone()], json!({}));
    scene.wait("Ready");
    let first = scene.get("job", "held");
    scene.member.delete("job", "suspended", "held");
    scene.until("job", "held", |job| uid(job) != uid(&first));

    held["spec"]["suspend"] = json!(false);
    scene.deliver(&[held], json!({}));
    scene.wait_reason("Progressing");
}

#[test]
fn pods_that_are_replaced_only_by_hand_must_still_be_ready() {
    let scene = Scene::new("on-delete");
    let mut db = deployment("db", 1);
    (db["kind"], db["spec"]["updateStrategy"]) = (json!("StatefulSet"), json!({"type": "OnDelete"}));
    container(&mut db)["image"] = json!("unready");
    scene.deliver(&[db], json!({}));
    scene.wait_for(|work| {
        line(work, 0)["conditions"][1]["message"].as_str().is_some_and(|it| it.ends_with("runs, but is not ready"))
    });
}

#[test]
fn an_api_service_that_does_not_answer_is_not_available() {
    let scene = Scene::on(&BROKEN_APIS, &BROKEN_APIS.members[0], "unanswered");
    scene.deliver(&[api_service("unanswered.test")], json!({}));
    scene.wait_for(|work| line(work, 0)["conditions"][1]["message"].to_string().contains("Available is False"));
    scene.wait_reason("Progressing");
}
