//! `policy.health`: a user's own rules for when a kind is available.

use serde_json::{Value, json};

use crate::{objects::*, scene::Scene};

fn available(work: &Value) -> &str {
    line(work, 0)["conditions"][1]["message"].as_str().unwrap_or_default()
}

fn for_config_maps(healthy: &str) -> Value {
    json!({"health": [{"kind": "ConfigMap", "healthy": healthy}]})
}

#[test]
fn a_rule_follows_the_status_and_takes_the_place_of_the_built_in_one() {
    let scene = Scene::new("health-rule");
    let rule = json!({"group": "rule.test", "kind": "Widget",
        "healthy": "object.status.phase == 'Running'", "failed": "object.status.phase == 'Error'"});
    scene.deliver(&[widget("rule.test/v1", "w"), widgets("rule.test", &[("v1", true)])], json!({"health": [rule]}));
    scene.wait_for(|work| available(work).contains("no such key: status"));
    let unready = json!([{"type": "Ready", "status": "False"}]);
    for (status, reason, words) in [
        (json!({"phase": "Error"}), "Failed", "object.status.phase == 'Error'"),
        (json!({"phase": "Running", "observedGeneration": 0}), "Progressing", "has not seen this generation"),
        (json!({"observedGeneration": 1, "conditions": unready}), "Available", ""),
        (json!({"phase": "Starting"}), "Progressing", "waits for object.status.phase == 'Running'"),
    ] {
        let path = "/apis/rule.test/v1/namespaces/health-rule/widgets/w/status";
        scene
            .member
            .request("PATCH", path, Some(("application/merge-patch+json", &json!({"status": status}))))
            .unwrap();
        assert_says(available(&scene.wait_reason(reason)), words);
    }
}

#[test]
fn works_that_share_an_object_each_go_by_their_own_rule() {
    let strict = Scene::new("own-rules");
    let plain = strict.sibling("plain");
    let manifests = [config_map("shared", "1")];
    plain.deliver(&manifests, json!({}));
    strict.deliver(&manifests, for_config_maps("object.data.key == '2'"));
    strict.wait_reason("Progressing");
    plain.wait("Ready");
    strict.send(&manifests, for_config_maps("object.data.key == '1'"));
    strict.wait("Ready");
}

#[test]
fn a_rule_that_does_not_compile_changes_nothing_and_a_costly_one_fails() {
    let scene = Scene::new("bad-rules");
    scene.deliver(&[config_map("a", "1"), config_map("b", "1")], json!({}));
    scene.send(&[config_map("a", "2")], for_config_maps("objekt.data"));
    let work = scene.wait_reason("InvalidSpec");
    assert_says(&work["status"]["conditions"], "policy.health[0].healthy: at position 1: there is no variable objekt");
    assert_eq!(scene.get("cm", "a")["data"]["key"], "1");
    assert_eq!(scene.names("cm"), ["a", "b"]);

    let costly = "lists.range(1000).all(a, lists.range(1000).all(b, true))";
    scene.send(&[config_map("a", "1"), config_map("b", "1")], for_config_maps(costly));
    assert_says(available(&scene.wait_reason("Failed")), "exceeds the cost limit");
}
