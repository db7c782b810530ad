//! A placement's chart goes back with its archive and its values.

use pennant_testbed::condition;
use serde_json::json;

use crate::{
    hooks::chart,
    parts::*,
    scene::{Placed, hub, member},
};

#[test]
fn a_failed_hook_brings_back_the_earlier_chart_and_values_with_the_present_password() {
    let placed = Placed::new("undone");
    let hold = |kind: &str, field: &str, text: &str| {
        let metadata = json!({"namespace": "default", "name": "undone-values"});
        hub().apply(&json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, field: {"values.yaml": text}}));
        json!({"kind": kind, "namespace": "default", "name": "undone-values"})
    };
    let release = |version: &str| {
        let note = config_map("note", &format!("{version} {{{{ .Values.tint }}}} {{{{ .Values.password }}}}"));
        chart("undone", &["pre-upgrade", "pre-rollback", "post-rollback"]).template("note", note)
    };
    let has_note = |text: &str| member().wait_for("configmap", "undone", "note", |note| note["data"]["k"] == text);
    let sources = [hold("ConfigMap", "data", "tint: blue"), hold("Secret", "stringData", "password: first-one")];
    let entry = placed.entry(&release("one"), json!({"valuesFrom": sources}));
    placed.apply(json!({"charts": [entry], "rollout": {"onFailure": "RollBack"}}));
    placed.wait(|placement| placement["status"]["history"][0]["outcome"] == "Complete");

    // Three edits, of which the member is given only the sum.
    hub().patch("crp", "", "undone", &json!({"spec": {"suspend": true}}));
    hold("ConfigMap", "data", "{tint: red, task: broken}");
    let entry = placed.entry(&release("two"), json!({"valuesFrom": sources, "hookTimeout": "1h"}));
    placed.apply(json!({"charts": [entry], "rollout": {"onFailure": "RollBack"}})).says("Suspended", "");
    let mark = member().audit_mark();
    hub().patch("crp", "", "undone", &json!({"spec": {"suspend": false}}));

    placed.says("RolledBack", "HookFailed on eu-1");
    placed.wait(|placement| condition(placement, "Available")["status"] == "True");
    let created: Vec<_> =
        hook_writes(member(), mark, "undone").into_iter().filter(|write| write.starts_with('+')).collect();
    assert_eq!(created, ["+hook-pre-upgrade", "+hook-pre-rollback", "+hook-post-rollback"]);
    has_note("one blue first-one");

    hold("Secret", "stringData", "password: second-one");
    has_note("one blue second-one");
    placed.says("RolledBack", "is rolled back to 1, which is available on 1 of 1");
}
