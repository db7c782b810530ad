//! Nothing goes before its replacement works, and an operator goes after its custom resources.

use std::time::Duration;

use pennant_testbed::{condition, consistently, holds};
use serde_json::{Value, json};

use crate::{objects::*, scene::Scene};

fn using(settings: &str) -> Value {
    let mut web = deployment("web", 1);
    container(&mut web)["envFrom"] = json!([{"configMapRef": {"name": settings}}]);
    web
}

fn refused(name: &str) -> Value {
    let mut refused = config_map(name, "2");
    refused["data"] = json!({"bad key": "2"});
    refused
}

/// Delivers `settings-aaa` and its Deployment, and then one edit that renames it.
fn rename_settings(name: &str, settings: Value, web: Value) -> Scene<'static> {
    let scene = Scene::new(name);
    scene.deliver(&[config_map("settings-aaa", "1"), using("settings-aaa")], json!({}));
    scene.wait("Ready");
    scene.send(&[settings, web], json!({}));
    scene
}

/// Waits until the hub has cleared the deletion, so that only the hold is in its way. Returns the message.
#[track_caller]
fn wait_held(scene: &Scene, resource: &str, name: &str) -> String {
    scene.wait_reason("RemovalHeld");
    let work = scene.wait_for(|work| work["metadata"]["annotations"]["pennant.dev/clearance"].is_string());
    let is_there = || scene.member.find(resource, &scene.namespace, name).is_some();
    consistently(Duration::from_secs(2), "it is kept", || holds(is_there(), "it is gone"));
    condition(&work, "Ready")["message"].as_str().unwrap().into()
}

#[test]
fn configuration_stays_while_its_replacement_is_refused() {
    let scene = rename_settings("refused-map", refused("settings-bbb"), using("settings-bbb"));
    assert_says(&wait_held(&scene, "cm", "settings-aaa"), "until ConfigMap refused-map/settings-bbb exists");
    scene.deliver(&[config_map("settings-bbb", "2"), using("settings-bbb")], json!({}));
    scene.wait("Ready");
    assert_eq!(scene.names("cm"), ["settings-bbb"]);
}

#[test]
fn configuration_stays_while_its_workload_is_refused() {
    let mut web = using("settings-bbb");
    web["spec"]["replicas"] = json!(-1);
    let scene = rename_settings("refused-web", config_map("settings-bbb", "2"), web);
    assert_says(&wait_held(&scene, "cm", "settings-aaa"), "until Deployment refused-web/web is applied");
}

#[test]
fn configuration_stays_until_its_workload_has_rolled_out() {
    let mut web = using("settings-bbb");
    container(&mut web)["image"] = json!("unready");
    let scene = rename_settings("rolling", config_map("settings-bbb", "2"), web);
    assert_says(&wait_held(&scene, "cm", "settings-aaa"), "until Deployment rolling/web has rolled out");
    scene.send(&[config_map("settings-bbb", "2"), using("settings-bbb")], json!({}));
    scene.wait("Ready");
    assert_eq!(scene.names("cm"), ["settings-bbb"]);
}

#[test]
fn configuration_stays_while_a_paused_workload_has_its_old_pods() {
    let mut web = using("settings-bbb");
    web["spec"]["paused"] = json!(true);
    let scene = rename_settings("paused-web", config_map("settings-bbb", "2"), web);
    assert_says(&wait_held(&scene, "cm", "settings-aaa"), "until Deployment paused-web/web has rolled out");
}

#[test]
fn configuration_stays_while_its_workload_has_missed_the_rename() {
    let scene = rename_settings("forgotten", config_map("settings-bbb", "2"), using("settings-aaa"));
    assert_says(&wait_held(&scene, "cm", "settings-aaa"), "until Deployment forgotten/web no longer uses it");
    scene.deliver(&[using("settings-aaa")], json!({}));
    scene.wait("Ready");
    assert_eq!(scene.names("cm"), [""; 0]);
}

#[test]
fn configuration_stays_for_the_workload_of_another_work() {
    let scene = Scene::new("apart");
    let app = scene.sibling("app");
    scene.deliver(&[config_map("settings-aaa", "1")], json!({}));
    app.deliver(&[using("settings-aaa")], json!({}));
    let mut web = using("settings-bbb");
    web["spec"]["replicas"] = json!(-1);
    app.send(&[web], json!({}));
    app.wait_reason("InvalidManifest");
    scene.send(&[config_map("settings-bbb", "2")], json!({}));
    assert_says(&wait_held(&scene, "cm", "settings-aaa"), "until Deployment apart/web has rolled out");
    app.send(&[using("settings-bbb")], json!({}));
    scene.member.wait_gone("cm", "apart", "settings-aaa");
}

#[test]
fn a_refusal_that_was_there_before_holds_nothing_up() {
    let scene = Scene::new("refused-before");
    scene.send(&[config_map("a", "1"), refused("b")], json!({}));
    scene.wait_reason("InvalidManifest");
    scene.send(&[refused("b")], json!({}));
    scene.member.wait_gone("cm", &scene.namespace, "a");
}

#[test]
fn an_object_that_blocks_its_replacement_goes_once_that_is_confirmed() {
    let scene = Scene::new("node-port");
    let exposed = |name| {
        let mut exposed = service(name);
        exposed["spec"] = json!({"type": "NodePort", "ports": [{"port": 80, "nodePort": 30011}]});
        exposed
    };
    scene.deliver(&[exposed("old")], json!({}));
    scene.send(&[exposed("new")], json!({}));
    let message = wait_held(&scene, "svc", "old");
    assert_says(&message, "already allocated");
    scene.hub.kubectl(message.split_once("run: kubectl ").expect("a command").1.split(' ')).ok();
    scene.wait("Ready");
    assert_eq!(scene.names("svc"), ["new"]);
}

#[test]
fn an_operator_stays_until_its_custom_resource_is_gone() {
    let scene = Scene::new("finalized");
    let mut resource = widget("finalized.test/v1", "w");
    resource["metadata"]["finalizers"] = json!(["finalized.test/cleanup"]);
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "operator"}});
    let binding = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": {"name": "operator"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"},
        "subjects": [{"kind": "ServiceAccount", "name": "operator", "namespace": "finalized"}]});
    let crd = widgets("finalized.test", &[("v1", true)]);
    scene.deliver(&[crd, resource, deployment("operator", 0), account, binding], json!({}));
    let operator =
        || ["deploy", "sa", "rolebinding"].map(|kind| scene.member.find(kind, "finalized", "operator").is_some());

    scene.hub.delete("work", &scene.member.namespace, "finalized");
    scene.wait_for(|work| {
        condition(work, "Ready")["message"].to_string().contains("waiting for Widget finalized/w to go")
    });
    assert_eq!(operator(), [true; 3]);
    scene.member.patch("widgets.finalized.test", "finalized", "w", &json!({"metadata": {"finalizers": null}}));
    scene.wait_gone();
    assert_eq!(operator(), [false; 3]);
}
