//! `workload.hidden`: texts that no message, diff or Event may show.

use base64::{Engine, prelude::BASE64_STANDARD};
use pennant_testbed::{eventually, holds};
use serde_json::json;

use crate::{objects::*, scene::Scene};

#[test]
fn a_hidden_text_shows_in_no_refusal_diff_or_event() {
    let scene = Scene::new("hidden");
    let password = "s3cr3t pass/word";
    let certificate = "L0NG-".repeat(200);
    let encoded = BASE64_STANDARD.encode(password);
    scene.preinstall(&["plain", "encoded", "long"].map(|name| config_map(name, "0ld-passw0rd")));
    let refused = |name, label: &str| {
        let mut manifest = config_map(name, "1");
        manifest["metadata"]["labels"] = json!({"a": label});
        manifest
    };
    let manifests = [
        refused("refused", password),
        refused("refused-at-length", &certificate),
        config_map("plain", &format!("postgres://app:{password}@db")),
        config_map("encoded", &encoded),
        config_map("long", &certificate),
    ];
    let mut work = scene.work(&manifests, json!({"preview": true}));
    work["spec"]["workload"]["hidden"] = json!([password, certificate]);
    scene.hub.apply(&work);

    let work = scene.wait_reason("InvalidManifest");
    assert_says(applied(&work, "message")[0], "Invalid value: \"(hidden)\"");
    assert_eq!(line(&work, 2)["diff"][0]["wanted"], "postgres://app:(hidden)@db");
    let events = eventually("the refusal has an Event", || {
        let mut events = scene.hub.list("events", &scene.member.namespace);
        events.retain(|event| event["involvedObject"]["name"] == "hidden" && event["reason"] == "InvalidManifest");
        holds(!events.is_empty(), "none").map(|()| events)
    });
    let said = json!([work["status"], events]).to_string();
    for text in ["s3cr3t", &encoded, "L0NG", "0ld-passw0rd"] {
        assert!(!said.contains(text), "{text} is in {said}");
    }
}
