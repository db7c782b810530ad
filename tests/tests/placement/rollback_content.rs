//! What a rollback restores on a real member, and what it leaves as it is.

use pennant_testbed::{eventually, holds};
use serde_json::{Value, json};

use crate::{scene::*, splitting::crd};

fn secret(name: &str, password: &str) -> Value {
    let metadata = json!({"namespace": "restored", "name": name});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"password": password}})
}

#[track_caller]
fn has_password(password: &str) {
    member().wait_for("secret", "restored", "db", |secret| secret["data"]["password"] == password);
}

#[test]
fn hub_objects_and_overrides_go_back_and_the_hubs_secrets_do_not() {
    for object in
        [namespace("restored"), config_map("restored", "settings", "1"), secret("db", "b2xk"), secret("key", "a2V5")]
    {
        hub().apply(&object);
    }
    let tint = |colour| json!([{"target": {"name": "settings"}, "patch": [{"op": "add", "path": "/data/tint", "value": colour}]}]);
    let spec = json!({"clusterSelector": only_member(), "resourceSelectors": namespace_selector("restored"), "overrides": tint("blue")});
    let placed = place("restored", spec);
    placed.has_outcomes(&["Complete"]);

    hub().apply(&config_map("restored", "settings", "2"));
    hub().apply(&config_map("restored", "extra", "2"));
    hub().apply(&secret("db", "bmV3"));
    placed.change(json!({"overrides": tint("red")}));
    member().wait_for("configmap", "restored", "settings", |map| map["data"] == json!({"k": "2", "tint": "red"}));
    member().wait_exists("configmap", "restored", "extra");
    has_password("bmV3");
    let newest = placed.ready()["status"]["history"][0]["number"].as_u64().unwrap() as u32;

    let foreseen = hub().pennant(["rollback", "restored", "--to", "1", "--dry-run"]).run().stdout;
    let words = ["red → blue", "- ConfigMap restored/extra"];
    assert!(words.iter().all(|words| foreseen.contains(words)) && !foreseen.contains("Secret"), "{foreseen}");
    assert!(hub().get("crp", "", "restored")["status"]["rollback"].is_null());
    hub().pennant(["rollback", "restored", "--to", "1"]).ok();
    placed.is_rolled_back(newest, 1);
    assert_eq!(member().get("configmap", "restored", "settings")["data"], json!({"k": "1", "tint": "blue"}));
    member().wait_gone("configmap", "restored", "extra");
    has_password("bmV3");

    hub().apply(&secret("db", "bmV3ZXI="));
    has_password("bmV3ZXI=");
    hub().delete("secret", "restored", "key");
    placed.says("RolledBack", "the hub no longer has (create them again: restored/key)");
    member().wait_gone("secret", "restored", "key");
    assert_eq!(placed.is_rolled_back(newest, 1)["status"]["history"][0]["number"], newest);
}

#[test]
fn split_content_goes_back_and_no_namespace_or_crd_is_lost_or_downgraded() {
    hub().create_namespace("parts");
    let large = |number: usize, letter: &str| config_map("parts", &format!("part-{number}"), &letter.repeat(450_000));
    let publish = |name: &str, manifests: &[Value]| {
        let text: Vec<_> = manifests.iter().map(Value::to_string).collect();
        hub().apply(&config_map("parts", name, &text.join("\n")));
        json!({"kind": "ConfigMap", "namespace": "parts", "name": name})
    };
    let release = |letter: &str, count: usize, others: &[Value]| {
        let mut sources: Vec<_> =
            (0..count).map(|at| publish(&format!("parts-{letter}{at}"), &[large(at, letter)])).collect();
        sources.push(publish(&format!("parts-{letter}"), others));
        json!({"clusterSelector": only_member(), "manifestsFrom": sources, "policy": {"prune": "All"}})
    };
    let placed = place("parts", release("a", 3, &[namespace("parts"), crd("parts.example.com", "Part", 1)]));
    placed.has_outcomes(&["Complete"]);
    placed.change(release("b", 5, &[namespace("parts"), namespace("parts-new"), crd("parts.example.com", "Part", 2)]));
    placed.has_outcomes(&["Complete"; 2]);
    assert_eq!(placed.works().len(), 3);

    hub().pennant(["rollback", "parts"]).ok();
    placed.is_rolled_back(2, 1);
    eventually("the earlier objects, and no others", || {
        let maps = member().list_labelled("configmap", "parts", "pennant.dev/managed");
        let letters: Vec<_> = maps.iter().map(|map| &map["data"]["k"].as_str().unwrap()[..1]).collect();
        holds(letters == ["a"; 3], json!(letters))
    });
    let kept = member().wait_for("namespace", "", "parts-new", |kept| kept["metadata"]["ownerReferences"].is_null());
    assert!(kept["metadata"]["deletionTimestamp"].is_null());
    let schema = member().get("crd", "", "parts.parts.example.com")["spec"]["versions"][0]["schema"].take();
    assert_eq!(schema["openAPIV3Schema"]["description"], "xx");
}
