//! Deliberate removals.

use pennant_testbed::condition;
use serde_json::{Value, json};

use crate::{objects::*, scene::Scene};

/// Which of a created object, an adopted one and a created namespace survive, as a prune and as a deletion.
fn survivors(rule: &str) -> [[bool; 3]; 2] {
    let scene = Scene::new(&format!("rule-{}", rule.to_lowercase()));
    let space = |cause| format!("{}-{cause}", scene.name);
    let set = |cause| {
        [
            config_map(&format!("{cause}-created"), "1"),
            config_map(&format!("{cause}-adopted"), "1"),
            namespace(&space(cause)),
        ]
    };
    let survives = |cause| {
        [
            ("cm", scene.name.as_str(), format!("{cause}-created")),
            ("cm", &scene.name, format!("{cause}-adopted")),
            ("ns", "", space(cause)),
        ]
        .map(|(resource, namespace, name)| {
            let found = scene
                .member
                .find(resource, namespace, &name)
                .filter(|object| object["metadata"]["deletionTimestamp"].is_null());
            found.inspect(|found: &Value| assert!(is_released(found), "{found}")).is_some()
        })
    };
    scene.preinstall(&[set("prune")[1].clone(), set("deletion")[1].clone()]);
    scene.deliver(&[set("prune"), set("deletion")].concat(), json!({"prune": rule, "deletion": rule}));
    scene.deliver(&set("deletion"), json!({"prune": rule, "deletion": rule}));
    let pruned = survives("prune");
    scene.delete();
    [pruned, survives("deletion")]
}

#[test]
fn created_deletes_only_what_the_work_made_and_holds_no_data() {
    assert_eq!(survivors("Created"), [[false, true, true]; 2]);
}

#[test]
fn all_deletes_everything() {
    assert_eq!(survivors("All"), [[false; 3]; 2]);
}

#[test]
fn none_releases_everything() {
    assert_eq!(survivors("None"), [[true; 3]; 2]);
}

#[test]
fn a_namespace_is_not_deleted_under_objects_that_are_still_listed() {
    let scene = Scene::new("occupied");
    scene.deliver(&[namespace("occupied"), config_map("a", "1")], json!({"prune": "All"}));
    scene.deliver(&[config_map("a", "1")], json!({"prune": "All"}));
    let space = scene.member.get("ns", "", "occupied");
    assert!(is_released(&space) && space["status"]["phase"] == "Active");
}

#[test]
fn an_object_is_known_by_neither_version_nor_position() {
    let scene = Scene::new("versions");
    let both = widgets("versions.test", &[("v1", true), ("v2", true)]);
    scene.deliver(&[both.clone(), widget("versions.test/v1", "w"), config_map("a", "1")], json!({"prune": "All"}));
    let find = || scene.member.request("GET", "/apis/versions.test/v1/namespaces/versions/widgets/w", None);
    let before = (uid(&find().unwrap()).clone(), scene.uids("cm"));
    let work = scene.deliver(&[config_map("a", "1"), widget("versions.test/v2", "w"), both], json!({"prune": "All"}));
    assert_eq!((origins(&work), (uid(&find().unwrap()).clone(), scene.uids("cm"))), (vec!["Created"; 3], before));

    // The recorded version stops being served as the object leaves.
    scene.deliver(&[widgets("versions.test", &[("v1", true), ("v2", false)])], json!({}));
    assert_eq!(find().unwrap_err().code, 404);
}

#[test]
fn deleting_with_cascade_orphan_releases_everything() {
    let scene = Scene::new("orphan");
    scene.deliver(&[config_map("a", "1")], json!({"deletion": "All"}));
    scene.wait_for(|work| work["metadata"]["finalizers"].is_array());
    scene
        .hub
        .kubectl(["-n", &scene.member.namespace, "delete", "work", "orphan", "--cascade=orphan", "--wait=false"])
        .ok();
    scene.wait_gone();
    assert!(is_released(&scene.get("cm", "a")));
}

#[test]
fn an_object_that_changes_its_namespace_is_pruned_only_once_it_exists_there() {
    let scene = Scene::new("moved-from");
    let mut moved = config_map("a", "1");
    scene.deliver(&[moved.clone()], json!({}));
    moved["metadata"]["namespace"] = json!("moved-to");
    scene.send(&[moved], json!({}));
    let work = scene.wait_reason("RemovalHeld");
    assert_eq!(condition(&work, "Applied")["reason"], "ApplyFailed");
    assert_says(&condition(&work, "Applied")["message"], "nothing is pruned until ConfigMap moved-to/a exists");
    assert_eq!(scene.names("cm"), ["a"]);
    scene.member.create_namespace("moved-to");
    scene.wait("Ready");
    assert!(scene.names("cm").is_empty());
}
