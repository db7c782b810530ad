//! Custom resources, whose schemas are strict about null and change over time.

use pennant_testbed::{eventually, holds};
use serde_json::{Value, json};

use crate::{objects::*, scene::Scene};

fn install(scene: &Scene, crd: &Value) {
    scene.member.apply(crd);
    scene.member.wait_condition("crd", "", crd["metadata"]["name"].as_str().unwrap(), "Established");
}

fn path(scene: &Scene, api_version: &str, name: &str) -> String {
    format!("/apis/{api_version}/namespaces/{}/widgets/{name}", scene.namespace)
}

fn live(scene: &Scene, api_version: &str, name: &str) -> Value {
    scene.member.request("GET", &path(scene, api_version, name), None).unwrap()
}

fn with_spec(api_version: &str, name: &str, spec: &Value) -> Value {
    let mut widget = widget(api_version, name);
    widget["spec"] = spec.clone();
    widget
}

#[test]
fn a_resource_is_applied_after_its_crd_has_dropped_a_version_that_managers_used() {
    let scene = Scene::new("dropped-version");
    let (old, new) = ("dropped.test/v1beta1", "dropped.test/v1");
    install(&scene, &widgets("dropped.test", &[("v1", true), ("v1beta1", true)]));
    scene.deliver(&[widget(old, "moved"), widget(old, "left-behind")], json!({}));
    for (name, patch) in [("moved", json!({"spec": {"theirs": 1}})), ("moved/status", json!({"status": {"seen": 1}}))] {
        let path = format!("{}?fieldManager=operator", path(&scene, old, name));
        scene.member.request("PATCH", &path, Some(("application/merge-patch+json", &patch))).unwrap();
    }
    scene.deliver(&[widget(new, "moved"), widget(old, "left-behind")], json!({}));
    install(&scene, &widgets("dropped.test", &[("v1", true)]));
    eventually("the version is gone", || {
        holds(scene.member.request("GET", &path(&scene, old, ""), None).is_err(), "it is served")
    });

    scene.deliver(&["moved", "left-behind"].map(|name| with_spec(new, name, &json!({"colour": "red"}))), json!({}));
    assert_eq!(live(&scene, new, "moved")["spec"], json!({"colour": "red", "theirs": 1}));
    assert_eq!(live(&scene, new, "left-behind")["spec"], json!({"colour": "red"}));
}

#[test]
fn maps_and_lists_can_be_emptied_or_cleared_in_one_change() {
    let scene = Scene::new("emptied");
    let version = "emptied.test/v1";
    let text = json!({"type": "string"});
    let item = json!({"type": "object", "required": ["name"], "properties": {"name": text}});
    let properties = json!({
        "size": {"type": "integer"},
        "options": {"type": "object", "additionalProperties": text},
        "limits": {"type": "object", "properties": {"cpu": {"type": "integer", "default": 1}}},
        "parts": {"type": "array", "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
    });
    install(&scene, &widgets_with("emptied.test", properties));
    let full = json!({"size": 1, "options": {"fast": "yes"}, "limits": {"cpu": 2}, "parts": [{"name": "a"}]});
    let cases = [
        ("empty", json!({"size": 2, "options": {}, "parts": []}), json!({"size": 2, "options": {}, "parts": []})),
        ("adopted", json!({"options": {}}), json!({"options": {}})),
        ("null", json!({"size": 2, "options": null, "parts": null}), json!({"size": 2})),
        ("defaulted", json!({"limits": {}}), json!({"limits": {"cpu": 1}})),
        ("nothing", json!({}), json!({})),
    ];
    scene.preinstall(&[with_spec(version, "adopted", &full)]);
    scene.deliver(&cases.each_ref().map(|(name, ..)| with_spec(version, name, &full)), json!({}));
    scene.deliver(&cases.each_ref().map(|(name, spec, _)| with_spec(version, name, spec)), json!({}));
    for (name, _, expected) in &cases {
        let widget = live(&scene, version, name);
        assert_eq!((&widget["spec"], &widget["metadata"]["generation"]), (expected, &json!(2)), "{name}");
        assert!(!widget["metadata"]["managedFields"].to_string().contains("pennant-update"));
    }
}

#[test]
fn a_refused_resource_waits_without_writing_until_its_crd_takes_it() {
    let scene = Scene::new("late-crd");
    let version = "late.test/v1";
    let integer = json!({"type": "integer"});
    let definitions = scene.sibling("definitions");
    definitions.deliver(&[widgets_with("late.test", json!({"size": {"type": "integer", "maximum": 1}}))], json!({}));
    definitions.wait("Ready");
    scene.preinstall(&[widget(version, "adopted")]);
    let specs = [("field", json!({"added": 1})), ("bound", json!({"size": 2})), ("adopted", json!({"added": 1}))];
    scene.send(&specs.each_ref().map(|(name, spec)| with_spec(version, name, spec)), json!({}));
    scene.wait_for(|work| applied(work, "reason") == ["InvalidManifest"; 3]);

    let mark = scene.hub.audit_mark();
    let requests = eventually("it is tried again", || {
        let mut requests = scene.hub.requests_since(mark);
        requests.retain(|request| request.is_by_pennant() && request.namespace == scene.namespace);
        let tries = requests.iter().filter(|request| request.name == "adopted" && request.verb == "get").count();
        holds(tries >= 2, tries).map(|()| requests)
    });
    assert!(!requests.iter().any(|request| request.is_write()), "{requests:#?}");

    definitions.deliver(&[widgets_with("late.test", json!({"size": integer, "added": integer}))], json!({}));
    scene.wait("Ready");
    specs.iter().for_each(|(name, spec)| assert_eq!(live(&scene, version, name)["spec"], *spec));
}
