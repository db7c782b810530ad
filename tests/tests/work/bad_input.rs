//! Manifests that cannot be applied.

use pennant_testbed::{condition, eventually, holds};
use serde_json::json;

use crate::{objects::*, scene::Scene};

#[test]
fn each_bad_manifest_is_named_and_nothing_is_pruned_meanwhile() {
    let scene = Scene::new("bad");
    scene.deliver(&[config_map("kept", "1")], json!({}));
    let mut typo = config_map("typo", "1");
    let mut homeless = config_map("homeless", "1");
    (typo["dta"], homeless["metadata"]["namespace"]) = (json!({}), json!("absent"));
    let cases = [
        (config_map("good", "1"), "Applied", ""),
        (json!({"apiVersion": "v1", "metadata": {"name": "kept"}}), "InvalidManifest", "no kind"),
        (json!({"apiVersion": "v1", "kind": "ConfigMap"}), "InvalidManifest", "no metadata.name"),
        (json!({"apiVersion": "v1", "kind": "List", "items": []}), "InvalidManifest", "each of its items"),
        (
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "m", "labels": "a"}}),
            "InvalidManifest",
            "a map",
        ),
        (config_map("good", "2"), "Duplicate", "manifest 0"),
        (widget("nowhere.test/v1", "w"), "UnknownKind", "add its CRD"),
        (typo, "InvalidManifest", ".dta: field not declared"),
        (homeless, "ApplyFailed", "create the namespace"),
    ];
    scene.send(&cases.clone().map(|(manifest, ..)| manifest), json!({"prune": "All"}));
    let work = scene.wait("Stalled");
    assert_eq!(applied(&work, "reason"), cases.clone().map(|(_, reason, _)| reason));
    applied(&work, "message").iter().zip(&cases).for_each(|(message, (.., phrase))| assert_says(message, phrase));
    assert_says(&condition(&work, "Ready")["message"], "nothing is pruned");
    assert_eq!(scene.names("cm"), ["good", "kept"]);
    scene.deliver(&[config_map("good", "1")], json!({}));
    assert_eq!(scene.names("cm"), ["good"]);
}

#[test]
fn an_unknown_field_of_a_custom_resource_is_refused_too() {
    let scene = Scene::new("custom-typo");
    let [mut top, mut inner] = ["top", "inner"].map(|name| widget("typo.test/v1", name));
    (top["spce"], inner["metadata"]["lables"]) = (json!({}), json!({"app": "web"}));
    scene.send(&[top, inner, widgets("typo.test", &[("v1", true)])], json!({}));
    let work = scene.wait_for(|work| applied(work, "reason") == ["InvalidManifest", "InvalidManifest", "Applied"]);
    assert_says(applied(&work, "message")[0], ".spce");
    assert_says(applied(&work, "message")[1], ".metadata.lables");
}

#[test]
fn no_secret_value_reaches_a_status_an_event_or_the_log() {
    let scene = Scene::new("secrets");
    let secret = |name, field: &str, value| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, field: value});
    let mut docker = secret("d", "stringData", json!({".dockerconfigjson": "hunter2-docker"}));
    docker["type"] = json!("kubernetes.io/dockerconfigjson");
    let manifests = [
        secret("a", "stringData", json!({"pin": 73519264})),
        secret("b", "data", json!({"password": "hunter2-plain"})),
        secret("c", "data", json!("hunter2-scalar")),
        docker,
    ];
    scene.send(&manifests, json!({}));
    let work = scene.wait("Stalled");
    assert_eq!(applied(&work, "reason"), ["InvalidManifest"; 4]);
    let events = eventually("an Event", || {
        let events = json!(scene.hub.list("events", &scene.member.namespace)).to_string();
        holds(events.contains("Secret secrets/a"), "none").map(|()| events)
    });
    let said = format!("{}{events}{}", work["status"], scene.member.agent.logs());
    assert!(!said.contains("hunter2") && !said.contains("73519264"));
}

#[test]
fn a_spec_without_room_for_its_status_changes_nothing() {
    let scene = Scene::new("large");
    scene.deliver(&[config_map("kept", "1")], json!({}));
    scene.send(&["a", "b"].map(|name| config_map(name, &"x".repeat(610_000))), json!({}));
    assert_says(&condition(&scene.wait_reason("TooLarge"), "Stalled")["message"], "split");
    assert_eq!(scene.names("cm"), ["kept"]);
    scene.deliver(&[], json!({}));
}

#[test]
fn the_schema_refuses_an_ignored_path_that_is_no_json_pointer() {
    let scene = Scene::new("pointer");
    let refused = scene.hub.try_apply(&scene.work(&[], json!({"ignore": [{"paths": ["spec.replicas"]}]}))).unwrap_err();
    assert_says(&refused.message, "JSON Pointer");
}
