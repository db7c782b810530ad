//! `manifestsFrom`.

use base64::{Engine, prelude::BASE64_STANDARD};
use pennant_testbed::{condition, eventually, holds};
use serde_json::json;

use crate::scene::*;

#[test]
fn files_are_followed_and_a_missing_or_bad_one_holds_the_last_revision() {
    let cluster = &group("files", 1)[0];
    let yaml = |name: &str| format!("# {name}\r\napiVersion: v1\r\nkind: ConfigMap\r\nmetadata:\r\n  name: {name}\r\n");
    let utf16: Vec<_> = format!("\u{FEFF}{}", yaml("hidden")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    hub().create(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "files", "namespace": "default"},
        "data": {"app.yaml": BASE64_STANDARD.encode(utf16)}, "stringData": {"notes": "hunter2: ["}}));
    let secret = |key: Option<&str>| json!({"kind": "Secret", "namespace": "default", "name": "files", "key": key});
    let plain = json!({"kind": "ConfigMap", "namespace": "default", "name": "files"});
    let placed = place(
        "files",
        json!({
            "clusterSelector": labelled("group", "files"),
            "manifestsFrom": [plain, secret(Some("app.yaml"))],
            "defaultNamespace": "apps",
        }),
    );
    placed.says("SourceMissing", "ConfigMap default/files does not exist");
    assert_eq!(placed.works().len(), 0);

    let write = |text: &str| hub().apply(&config_map("default", "files", text));
    write(&format!("{}---\n{}", yaml("a"), yaml("b")));
    let good = revision(&placed.ready());
    let delivered = placed.work(cluster)["spec"].take();
    assert_eq!(contents(&placed.work(cluster)), ["ConfigMap/a", "ConfigMap/b", "ConfigMap/hidden"]);
    assert_eq!(delivered["workload"]["defaultNamespace"], "apps");

    write(&format!("{}---\n  a: 1\n b: 2\n", yaml("a")));
    let held = placed.says("SourceInvalid", "ConfigMap default/files, key k, line 8: invalid YAML");
    assert_eq!(condition(&held, "Stalled")["status"], "True");
    write("# nothing\n");
    placed.says("SourceInvalid", "holds no manifests");
    write(&format!("{}data: {{k: other}}\n", yaml("hidden")));
    placed.says("SourceInvalid", "ConfigMap hidden is in ConfigMap default/files, key k, and differently in Secret");
    hub().delete("cm", "default", "files");
    placed.says("SourceMissing", "does not exist");
    placed.change(json!({"manifestsFrom": [secret(None)]}));
    let held = placed.says("SourceInvalid", "Secret default/files, key notes, line ");
    assert!(!held["status"].to_string().contains("hunter2"));
    assert_eq!((revision(&held), &held["status"]["clusters"]["updated"]), (good, &json!(1)));
    assert_eq!(placed.work(cluster)["spec"], delivered);

    placed.change(json!({"manifestsFrom": [secret(Some("app.yaml"))]}));
    eventually("the Work follows", || {
        holds(contents(&placed.work(cluster)) == ["ConfigMap/hidden"], placed.work(cluster))
    });
}

#[test]
fn nested_aliases_are_refused_however_small_their_file() {
    // A faulty placement that selects no cluster may be meant for any, and would hold up the other tests' removals.
    group("aliases", 1);
    let level = |level: usize| format!("k{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9));
    let head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\nk0: &a0 {a: b}\n";
    let file = head.to_owned() + &(1..=4).map(level).collect::<String>();
    hub().create(&config_map("default", "aliases", &file));
    let source = json!({"kind": "ConfigMap", "namespace": "default", "name": "aliases"});
    let placed = place("aliases", json!({"clusterSelector": labelled("group", "aliases"), "manifestsFrom": [source]}));
    placed.says("SourceInvalid", "the aliases expand to over 100 times the file's size");
}
