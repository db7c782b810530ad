//! Edits of built-in kinds that a plain server-side apply refuses or gets wrong.

use serde_json::{Value, json};

use crate::{objects::*, scene::Scene};

const WORKLOADS: [&str; 5] = ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "CronJob"];

/// One workload of each kind, with these fields in its pod's spec.
fn workloads(name: &str, fields: Value) -> Vec<Value> {
    let with_fields = |kind| {
        let mut workload = idle_workload(kind, name);
        pod_spec(&mut workload).as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        workload
    };
    WORKLOADS.map(with_fields).into()
}

/// Delivers `before`, half of it over what kubectl has applied, and then `after`. Returns the live pod specs.
fn pod_specs_after(name: &str, before: Value, after: Value) -> Vec<Value> {
    let scene = Scene::new(name);
    scene.preinstall(&workloads("adopted", before.clone()));
    for fields in [before, after] {
        scene.deliver(&[workloads("created", fields.clone()), workloads("adopted", fields)].concat(), json!({}));
    }
    let live =
        |kind: &&str| ["created", "adopted"].map(|name| pod_spec(&mut scene.get(&kind.to_lowercase(), name)).take());
    WORKLOADS.iter().flat_map(live).collect()
}

#[test]
fn a_removed_account_is_not_refilled_from_its_old_name() {
    for pod in pod_specs_after("account-removed", json!({"serviceAccountName": "powerful"}), json!({})) {
        assert_eq!((pod.get("serviceAccountName"), pod.get("serviceAccount")), (None, None));
    }
}

#[test]
fn an_account_can_be_changed_under_its_old_name() {
    for pod in pod_specs_after("account-alias", json!({"serviceAccount": "a"}), json!({"serviceAccount": "b"})) {
        assert_eq!(pod["serviceAccountName"], "b");
    }
}

#[test]
fn a_volume_that_was_defaulted_can_get_a_source() {
    let volumes = json!([{"name": "files", "configMap": {"name": "files", "defaultMode": 420}}]);
    for pod in pod_specs_after("volume", json!({"volumes": [{"name": "files"}]}), json!({"volumes": volumes})) {
        assert_eq!(pod["volumes"], volumes);
    }
}

#[test]
fn a_null_beside_a_strategy_is_applied() {
    let scene = Scene::new("null-strategy");
    let kinds = [
        ("Deployment", "strategy", "Recreate"),
        ("StatefulSet", "updateStrategy", "OnDelete"),
        ("DaemonSet", "updateStrategy", "OnDelete"),
    ];
    let mut manifests = kinds.map(|(kind, ..)| idle_workload(kind, "web"));
    scene.deliver(&manifests, json!({}));
    for (manifest, (_, field, type_)) in manifests.iter_mut().zip(kinds) {
        manifest["spec"][field] = json!({"type": type_, "rollingUpdate": null});
    }
    scene.deliver(&manifests, json!({}));
    for (kind, field, type_) in kinds {
        assert_eq!(scene.get(&kind.to_lowercase(), "web")["spec"][field], json!({"type": type_}));
    }
}

#[test]
fn what_leaves_a_manifest_goes_after_a_takeover_from_an_unknown_tool() {
    let scene = Scene::new("unknown-tool");
    let mut full = deployment("web", 0);
    pod_spec(&mut full)["serviceAccountName"] = json!("powerful");
    container(&mut full)["livenessProbe"] = json!({"httpGet": {"port": 80}});
    scene.create_as("terraform", "deploy", &full);
    scene.deliver(&[full], json!({"takeover": "IfNoDiff"}));
    scene.deliver(&[deployment("web", 0)], json!({}));
    let mut web = scene.get("deploy", "web");
    assert_eq!(pod_spec(&mut web).get("serviceAccountName"), None);
    assert_eq!(container(&mut web).get("livenessProbe"), None);
}

#[test]
fn a_repeated_variable_has_its_last_value_as_the_preview_says() {
    let scene = Scene::new("repeated");
    let mut web = deployment("web", 0);
    container(&mut web)["env"] = json!([{"name": "MODE", "value": "a"}, {"name": "MODE", "value": "b"}]);
    pod_spec(&mut web)["imagePullSecrets"] = json!([{"name": "quay"}, {"name": "quay"}]);
    scene.preinstall(&[web.clone()]);
    scene.send(&[web.clone()], json!({"preview": true}));
    let changed = json!({"path": "/spec/template/spec/containers/0/env/0/value", "live": "a", "wanted": "b"});
    assert_eq!(line(&scene.wait_reason("Preview"), 0)["diff"][0], changed);
    scene.deliver(&[web], json!({}));
    assert_eq!(container(&mut scene.get("deploy", "web"))["env"], json!([{"name": "MODE", "value": "b"}]));
}

#[test]
fn a_repeat_that_cannot_be_dropped_is_refused_by_the_preview_too() {
    let scene = Scene::new("repeated-port");
    let mut web = deployment("web", 0);
    container(&mut web)["ports"] =
        json!([{"name": "http", "containerPort": 80}, {"name": "metrics", "containerPort": 80}]);
    scene.preinstall(&[web.clone()]);
    for preview in [true, false] {
        scene.send(&[web.clone()], json!({"preview": preview}));
        assert_says(applied(&scene.wait_reason("InvalidManifest"), "message")[0], "duplicate entries");
    }
}
