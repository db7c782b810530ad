//! Charts and values in ConfigMaps and Secrets on the hub.

use std::{fs, os::unix::fs::symlink};

use base64::{Engine, prelude::BASE64_STANDARD};
use pennant_testbed::{Cmd, scratch};
use serde_json::{Value, json};

use super::{Sourced, chart};
use crate::scene::{Placed, hub};

fn hold(kind: &str, name: &str, files: &[(&str, &[u8])]) {
    let data: Value = files.iter().map(|(key, file)| (*key, BASE64_STANDARD.encode(file))).collect();
    let field = if kind == "Secret" { "data" } else { "binaryData" };
    hub().apply(
        &json!({"apiVersion": "v1", "kind": kind, "metadata": {"namespace": "default", "name": name}, field: data}),
    );
}

#[test]
fn values_are_merged_in_order_and_follow_their_holders() {
    let placed = Placed::new("values-from");
    let from = json!([
        {"kind": "ConfigMap", "namespace": "default", "name": "values-from-base"},
        {"kind": "Secret", "namespace": "default", "name": "values-from-db", "optional": true},
        {"kind": "Secret", "namespace": "default", "name": "values-from-db", "key": "pin", "targetPath": "db.pin"},
    ]);
    placed.apply(json!({"charts": [placed.entry(&chart("web", "1.0.0"), json!({"valuesFrom": from}))]}));
    placed.says("SourceMissing", "ConfigMap default/values-from-base does not exist");
    hold("ConfigMap", "values-from-base", &[("values.yaml", b"\xEF\xBB\xBFtls: no\r\ndb: {host: a, pin: none}\r\n")]);
    hold("Secret", "values-from-db", &[("other", b"")]);
    placed.says("SourceMissing", "has no key pin; its keys are: other");

    let wait_for = |values: Value| {
        let shown = values.to_string();
        placed.member.wait_for("configmap", placed.name, "note", |note| note["data"]["values"] == shown);
    };
    hold("Secret", "values-from-db", &[("pin", b"012345")]);
    wait_for(json!({"db": {"host": "a", "pin": "012345"}, "tls": false}));

    let delivered = placed.work()["spec"].take();
    hold("Secret", "values-from-db", &[("pin", b"543210"), ("values.yaml", b"db:\n  host: *hunter2")]);
    assert!(!placed.says("SourceInvalid", "key values.yaml: line 2").contains("hunter2"));
    assert_eq!(placed.work()["spec"], delivered);
    hold("Secret", "values-from-db", &[("pin", b"543210"), ("values.yaml", b"db: {host: b}")]);
    wait_for(json!({"db": {"host": "b", "pin": "543210"}, "tls": false}));
}

#[test]
fn an_archive_that_is_unsafe_or_no_chart_is_refused() {
    let folder = chart("web", "1.0.0");
    let tar = |flags: &[&str]| {
        let file = scratch("archive").join("chart.tgz");
        Cmd::new("tar").args(["-czPf", file.to_str().unwrap(), "-C", folder.path()]).args(flags).ok();
        fs::read(file).unwrap()
    };
    let sound = tar(&["."]);
    let escaping = tar(&["--transform=s|templates|../templates|", "."]);
    let bare = tar(&["./templates"]);
    symlink("Chart.yaml", folder.0.join("values.yaml")).unwrap();
    let linked = tar(&["."]);
    let twice_encoded = BASE64_STANDARD.encode(&sound);
    let library =
        chart("web", "1.0.0").file("Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0, type: library}");
    let library = library.package();
    let refused: [(&str, &[u8], &str); 5] = [
        ("escaping", &escaping, "outside the chart's folder"),
        ("bare", &bare, "no Chart.yaml"),
        ("linked", &linked, "a link"),
        ("encoded", twice_encoded.as_bytes(), "base64 once too often"),
        ("library", &library, "a library chart"),
    ];
    let files: Vec<_> = refused.iter().map(|(key, file, _)| (*key, *file)).chain([("sound", &sound[..])]).collect();
    hold("Secret", "from-refused", &files);

    let placed = Placed::new("from-refused");
    let source = |key: Option<&str>| json!({"from": {"kind": "Secret", "namespace": "default", "name": placed.name, "key": key}});
    placed.fetch(json!({"from": {"kind": "Secret", "namespace": "default", "name": placed.name}}));
    placed.says("SourceInvalid", "source.from.key; it has bare");
    for (key, _, cause) in refused {
        placed.fetch(source(Some(key))).says("SourceInvalid", cause);
    }
    placed.fetch(source(Some("sound"))).pinned("1.0.0");
}
