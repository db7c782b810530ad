//! `pennant pack` with a chart, and with hooks.

use std::fs;

use pennant_testbed::{documents, pennant, scratch_file};
use serde_json::{Value, json};

use super::{chart, noise};
use crate::scene::{Placed, hub};

#[test]
fn a_packed_folder_is_delivered_with_its_values_and_packs_the_same_again() {
    let folder = chart("web", "1.0.0").file(".helmignore", "*.bak").file("templates/old.bak", "{{ fail \"ignored\" }}");
    let values = scratch_file("values.yaml", "db: {host: a, port: 1}");
    let pack = |path: &str| {
        let flags = ["--chart", path, "--values", &values, "--set", "db.port=2,tags={a,b}", "-n", "packed"];
        pennant(["pack", "packed", "--clusters", "pennant.dev/cluster=eu-1"]).args(flags).ok()
    };
    let packed = pack(folder.path());
    hub().kubectl(["apply", "-f", "-"]).stdin(&packed).ok();
    let placed = Placed::new("packed");
    placed.ready();
    let shown = placed.get("configmap", "note")["data"]["values"].take();
    assert_eq!(shown, json!({"db": {"host": "a", "port": 2}, "tags": ["a", "b"]}).to_string());

    let copy = chart("web", "1.0.0").file(".helmignore", "*.bak");
    assert_eq!(pack(copy.path()), packed);
    let from_file = pack(&scratch_file("web.tgz", copy.package()));
    assert_eq!(documents(&from_file)[1], documents(&packed)[1]);
}

#[test]
fn what_cannot_be_packed_is_refused_with_the_next_step() {
    let sound = chart("web", "1.0.0");
    let large = chart("web", "1.0.0");
    fs::write(large.0.join("noise"), noise(1100 << 10)).unwrap();
    let needy = chart("web", "1.0.0").file("Chart.yaml", "{name: web, version: 1.0.0, dependencies: [{name: db}]}");
    let list = scratch_file("values.yaml", "- a");
    for (flags, advice) in [
        (vec!["--chart", large.path()], "push the chart to a repository"),
        (vec!["--chart", needy.path()], "helm dependency build"),
        (vec!["--chart", &list], "not a packaged chart"),
        (vec!["--chart", sound.path(), "--values", &list], "values.yaml:1: expected keys"),
        (vec!["--chart", sound.path(), "--set", "a"], "KEY=VALUE"),
        (vec!["-f", &list, "--set", "a=b"], "--chart"),
    ] {
        let refusal = pennant(["pack", "web", "--clusters", ""]).args(flags).fails();
        assert!(refusal.contains(advice), "{refusal}");
    }
    let as_work = pennant(["pack", "web", "--cluster", "eu-1", "--chart", sound.path()]).fails();
    assert!(as_work.contains("--clusters pennant.dev/cluster=eu-1"), "{as_work}");
}

#[test]
fn hooks_are_kept_on_request() {
    let metadata = json!({"name": "setup", "annotations": {"helm.sh/hook": "pre-install"}});
    let hook = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
    let spec = |destination: &str| -> Value {
        let packed = pennant(["pack", "web", "-f", "-", "--hooks", destination]).stdin(hook.to_string()).ok();
        documents(&packed)[0]["spec"].take()
    };
    assert_eq!(
        spec("--clusters="),
        json!({"clusterSelector": {"matchLabels": {}}, "hooks": true, "manifests": [hook]})
    );
    assert_eq!(spec("--cluster=eu-1"), json!({"workload": {"hooks": true, "manifests": [hook]}}));
}
