//! What a member makes of a chart, and of one that is wrong or hostile.

use std::{io::ErrorKind, net::TcpListener};

use pennant_testbed::{condition, scratch_file};
use serde_json::{Value, json};

use crate::{
    parts::*,
    scene::{Chart, Placed, hub, member},
};

fn value_of(placed: Placed, name: &str) -> Value {
    placed.get("configmap", name)["data"]["k"].take()
}

#[test]
fn a_bad_template_or_bad_values_change_nothing_and_drift_is_still_repaired() {
    let placed = Placed::new("bad");
    let chart = || {
        let schema = json!({"properties": {"size": {"type": "integer"}}});
        Chart::new("bad", "1.0.0")
            .file("values.schema.json", schema)
            .template("a", config_map("a", "{{ .Values.size }}"))
    };
    let place = |chart: &Chart, size: Value, plain: &str| {
        let entry = placed.entry(chart, json!({"values": {"size": size}}));
        placed.apply(json!({"charts": [entry], "manifests": [config_map("plain", plain)], "defaultNamespace": "bad"}))
    };
    let good = chart().template("b", config_map("b", "1"));
    place(&good, json!(1), "1").ready();

    place(&good, json!("many"), "2").says("RenderFailed", "at '/size': got string, want integer");
    place(&chart().template("c", "\n\n{{ .Values.no.such }}"), json!(2), "2")
        .says("RenderFailed", "bad/templates/c.yaml:3:");
    member().delete("configmap", "bad", "b");
    member().wait_exists("configmap", "bad", "b");
    assert_eq!(["a", "plain"].map(|name| value_of(placed, name)), ["1", "1"]);
    assert_eq!(placed.work()["status"]["deletionRequest"], Value::Null);

    place(&good, json!(3), "3").ready();
    assert_eq!(["a", "plain"].map(|name| value_of(placed, name)), ["3", "3"]);
}

#[test]
fn a_schema_is_checked_but_none_of_its_references_leads_out_of_the_chart() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let refusing = scratch_file("schema.json", "false");
    let properties = json!({
        "web": {"$ref": format!("http://{}/schema.json", server.local_addr().unwrap())},
        "file": {"$ref": format!("file://{refusing}")},
        "size": {"type": "integer"},
    });
    let chart = Chart::new("schema", "1.0.0").file("values.schema.json", json!({"properties": properties}));
    let chart = chart.template("a", config_map("a", "1"));
    let placed = Placed::new("schema");
    let place = |size| {
        placed.apply(json!({"charts": [placed.entry(&chart, json!({"values": {"web": 1, "file": 1, "size": size}}))]}))
    };
    place(json!("many")).says("RenderFailed", "want integer");
    place(json!(1)).ready();
    assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_template_that_eats_memory_or_prints_without_end_is_stopped() {
    let placed = Placed::new("greedy");
    let place = |template: &str| {
        placed
            .apply(json!({"charts": [placed.entry(&Chart::new("greedy", "1.0.0").template("a", template), json!({}))]}))
    };
    place("{{ repeat 2000000000 \"xx\" }}").says("RenderFailed", "MiB of memory");
    let text = format!("{}\n# {{{{ repeat 11000000 \"x\" }}}}", config_map("a", "1"));
    place(&text).says("RenderFailed", "it renders more than 10 MiB");
    assert!(!placed.has("configmap", "a"));
}

#[test]
fn a_chart_sees_the_member_as_pennant_work_and_is_rendered_again_only_on_a_retry() {
    let placed = Placed::new("again");
    member().create_namespace("again");
    let looking = "{{ dig `data` `k` `nothing` (lookup `v1` `ConfigMap` `again` `site`) }}";
    let chart = Chart::new("again", "1.0.0").template("a", config_map("a", looking));
    let mark = member().audit_mark();
    let entry = placed.entry(&chart, json!({}));
    placed.apply(json!({"charts": [entry]})).ready();
    let lookups = || {
        member()
            .requests_since(mark)
            .into_iter()
            .filter(|it| it.namespace == "again" && it.name == "site" && it.verb == "get")
    };
    assert!(lookups().count() == 1 && lookups().all(|lookup| lookup.acting_as.ends_with(":pennant-work")));

    member().apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "again", "name": "site"}, "data": {"k": "here"}}));
    let patch = json!([{"op": "add", "path": "/data/cluster", "value": "$(cluster.name)"}]);
    placed.apply(json!({"charts": [entry], "overrides": [{"target": {"kind": "ConfigMap"}, "patch": patch}]})).ready();
    assert_eq!(placed.get("configmap", "a")["data"], json!({"k": "nothing", "cluster": "eu-1"}));

    hub().pennant(["retry", "again"]).ok();
    member().wait_for("configmap", "again", "a", |a| a["data"] == json!({"k": "here", "cluster": "eu-1"}));
}

#[test]
fn an_override_that_fails_on_a_charts_object_changes_nothing() {
    let placed = Placed::new("patched");
    let chart = Chart::new("patched", "1.0.0").template("a", config_map("a", "1"));
    let patch = json!([{"op": "replace", "path": "/spec/replicas", "value": 2}]);
    placed.apply(json!({"charts": [placed.entry(&chart, json!({}))], "overrides": [{"patch": patch}]}));
    placed.says("OverrideFailed", "ConfigMap patched/a: overrides[0].patch[0] at /spec/replicas");
    assert!(!placed.has("configmap", "a"));
}

#[test]
fn a_preview_answers_without_the_charts_crds_and_writes_nothing() {
    let placed = Placed::new("previewed");
    let group = "previewed.example";
    let chart = Chart::new("previewed", "1.0.0")
        .file("crds/widgets.yaml", crd(group))
        .template("widget", widget(group))
        .template("hook", hook(config_map("hook-a", "1"), "pre-install"));
    let entry = placed.entry(&chart, json!({}));
    placed.apply(json!({"charts": [entry], "policy": {"preview": true}}));
    let work = hub()
        .wait_for("work", &member().namespace, "previewed", |work| condition(work, "Rendered")["status"] == "True");
    let entries = work["status"]["manifestConditions"].as_array().unwrap().iter();
    let messages: Vec<_> = entries.map(|entry| &entry["conditions"][0]["message"]).collect();
    assert_eq!(messages, ["it would be created", "it would be created, once its CRD is"]);
    assert!(
        member().find("namespace", "", "previewed").is_none()
            && member().find("crd", "", "widgets.previewed.example").is_none()
    );
    assert!(member().list_labelled("secrets", "pennant-agent-state", "pennant.dev/release=previewed").is_empty());

    placed.apply(json!({"charts": [entry]})).ready();
    assert!(placed.has("configmap", "hook-a"));
}

#[test]
fn a_chart_waits_for_a_kind_that_the_placements_manifests_bring() {
    let placed = Placed::new("kinds");
    let chart = Chart::new("kinds", "1.0.0").template("widget", widget("kinds.example"));
    let entry = placed.entry(&chart, json!({}));
    placed.apply(json!({"charts": [entry]})).says("UnknownKind", "no matches for kind \"Widget\"");
    placed.apply(json!({"charts": [entry], "manifests": [crd("kinds.example")]})).ready();
}

#[test]
fn the_status_of_a_large_chart_lists_problems_first_and_counts_the_rest() {
    let placed = Placed::new("large");
    // Random text does not compress, so the render takes more than one Secret.
    let each =
        format!("{{{{ range until 260 }}}}\n---\n{}\n{{{{ end }}}}", config_map("c{{ . }}", "{{ randBytes 4000 }}"));
    let chart = Chart::new("large", "1.0.0").template("many", each).template("web", deployment("web", "unready"));
    placed.apply(json!({"charts": [placed.entry(&chart, json!({}))]}));
    let work =
        hub().wait_for("work", &member().namespace, "large", |work| condition(work, "Applied")["status"] == "True");
    let entries = work["status"]["manifestConditions"].as_array().unwrap();
    assert_eq!((entries.len(), &work["status"]["manifestConditionsOmitted"]), (250, &json!(11)));
    assert!(entries.iter().any(|entry| entry["identifier"]["name"] == "web"));
    let pieces =
        member().list_labelled("secrets", "pennant-agent-state", "pennant.dev/release=large,pennant.dev/state=render");
    assert_eq!(pieces.len(), 2);
}
