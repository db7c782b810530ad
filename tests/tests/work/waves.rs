//! `pennant.dev/wave`: an object is created or changed once those of earlier waves are available.

use pennant_testbed::condition;
use serde_json::{Value, json};

use crate::{objects::*, scene::Scene};

pub fn in_wave(wave: &str, mut manifest: Value) -> Value {
    manifest["metadata"]["annotations"]["pennant.dev/wave"] = wave.into();
    manifest
}

/// The Deployment `db` in wave -1. Its pods are ready unless the image says otherwise.
fn database(image: &str) -> Value {
    let mut database = in_wave("-1", deployment("db", 1));
    container(&mut database)["image"] = image.into();
    database
}

/// Waits until the present generation's manifests have these reasons.
#[track_caller]
pub fn wait_applied(scene: &Scene, reasons: &[&str]) -> Value {
    scene.wait_for(|work| {
        work["status"]["observedGeneration"] == work["metadata"]["generation"] && applied(work, "reason") == reasons
    })
}

#[test]
fn each_wave_waits_for_all_earlier_ones_in_the_order_of_their_numbers() {
    let scene = Scene::new("waves");
    let mut web = in_wave("9", deployment("web", 1));
    container(&mut web)["image"] = json!("unready");
    let mut manifests = [in_wave("10", config_map("last", "1")), web, config_map("plain", "1"), database("unready")];
    scene.send(&manifests, json!({}));
    let work = wait_applied(&scene, &["AwaitingWave", "AwaitingWave", "AwaitingWave", "Applied"]);
    assert_eq!(condition(&work, "Applied")["reason"], "AwaitingWave");
    assert_says(&condition(&work, "Ready")["message"], "Deployment waves/db");
    assert_eq!((scene.names("cm").len(), scene.names("deploy")), (0, vec!["db".into()]));

    manifests[3] = database("db:1");
    scene.send(&manifests, json!({}));
    let work = wait_applied(&scene, &["AwaitingWave", "Applied", "Applied", "Applied"]);
    assert_says(applied(&work, "message")[0], "Deployment waves/web");
    assert_eq!(scene.names("cm"), ["plain"]);

    container(&mut manifests[1])["image"] = json!("web:1");
    scene.send(&manifests, json!({}));
    scene.wait("Ready");
    assert_eq!(scene.names("cm"), ["last", "plain"]);
}

#[test]
fn while_a_wave_waits_drift_is_repaired_and_nothing_is_changed_or_pruned() {
    let scene = Scene::new("waves-wait");
    let same = config_map("same", "1");
    scene.send(&[database("db:1"), same.clone(), config_map("changed", "1"), config_map("old", "1")], json!({}));
    scene.wait("Ready");

    scene.send(&[database("unready"), same.clone(), config_map("changed", "2")], json!({}));
    let work = wait_applied(&scene, &["Applied", "Applied", "AwaitingWave"]);
    assert_eq!(condition(&work, "Ready")["reason"], "RemovalHeld");
    scene.kubectl("delete cm same");
    scene.until("cm", "same", |_| true);
    scene.patch_as("someone", "cm", "same", json!({"data": {"key": "edited"}}));
    scene.until("cm", "same", |map| map["data"]["key"] == "1");
    assert_eq!(scene.get("cm", "changed")["data"]["key"], "1");
    assert_eq!(scene.names("cm"), ["changed", "old", "same"]);

    scene.send(&[database("db:2"), same, config_map("changed", "2")], json!({}));
    scene.member.wait_gone("cm", &scene.namespace, "old");
    assert_eq!(scene.get("cm", "changed")["data"]["key"], "2");
}

#[test]
fn a_wave_that_is_no_number_is_named_and_lets_no_later_one_go_ahead() {
    let scene = Scene::new("waves-bad");
    let manifests = ["first", "1.5", "99999", "1"].map(|wave| in_wave(wave, config_map(&format!("in-{wave}"), "1")));
    scene.send(&manifests, json!({}));
    let work = wait_applied(&scene, &["InvalidManifest", "InvalidManifest", "InvalidManifest", "AwaitingWave"]);
    assert_says(applied(&work, "message")[0], "pennant.dev/wave must be a whole number");
    assert_eq!(condition(&work, "Stalled")["status"], "True");
    assert_eq!(scene.names("cm"), [""; 0]);
}

#[test]
fn a_preview_shows_every_wave() {
    let scene = Scene::new("waves-preview");
    scene.preinstall(&[config_map("later", "old")]);
    scene.send(&[database("db:1"), in_wave("1", config_map("later", "new"))], json!({"preview": true}));
    let work = wait_applied(&scene, &["Preview", "Preview"]);
    assert_says(&line(&work, 1)["diff"], "new");
    assert_eq!((scene.names("deploy").len(), &scene.get("cm", "later")["data"]["key"]), (0, &json!("old")));
}

#[test]
fn a_namespace_that_states_no_wave_is_there_for_the_earliest() {
    let scene = Scene::new("waves-namespace");
    let mut early = in_wave("-5", config_map("early", "1"));
    early["metadata"]["namespace"] = json!("waves-made");
    scene.send(&[early, namespace("waves-made")], json!({}));
    scene.wait("Ready");
}
