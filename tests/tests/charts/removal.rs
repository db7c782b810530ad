//! What stays although a chart no longer has it, or is itself removed.

use serde_json::{Value, json};

use crate::{
    parts::*,
    scene::{
        Chart,
        calm::{self, hub, member},
    },
};

#[test]
fn crds_are_upgraded_unless_skipped_and_never_deleted() {
    let placed = calm::placed("crds");
    let name = "widgets.crds.example";
    let place = |version: &str, fields: Value| {
        let mut crd = crd("crds.example");
        crd["metadata"]["labels"] = json!({"version": version});
        let chart = Chart::new("crds", version).file("crds/widgets.yaml", crd).template("a", config_map("a", version));
        placed.apply(json!({"charts": [placed.entry(&chart, fields)], "policy": {"prune": "All", "deletion": "All"}}));
        member().wait_for("configmap", "crds", "a", |a| a["data"]["k"] == version);
        placed.ready();
        member().get("crd", "", name)["metadata"]["labels"]["version"].take()
    };
    assert_eq!(place("1.0.0", json!({})), "1.0.0");
    assert_eq!(place("2.0.0", json!({})), "2.0.0");
    assert_eq!(place("3.0.0", json!({"crds": "Skip"})), "2.0.0");
    assert_eq!(place("4.0.0", json!({})), "4.0.0");
    placed.delete();
    assert!(!placed.has("configmap", "a") && member().find("crd", "", name).is_some());
}

#[test]
fn a_render_that_shrinks_by_itself_waits_for_a_person() {
    let placed = calm::placed("shrinks");
    let chart = |version: &str, count: u32| {
        let each = format!("{{{{ range until {count} }}}}\n---\n{}\n{{{{ end }}}}", config_map("c{{ . }}", version));
        Chart::new("shrinks", version).template("many", each)
    };
    placed.apply(json!({"charts": [placed.entry(&chart("1.0.0", 5), json!({}))]})).ready();
    // The spec stays as it is, and names the same ConfigMap.
    placed.entry(&chart("1.0.1", 1), json!({}));
    let held = placed.says("RemovalHeld", "kubectl annotate");
    assert!(held.contains("chart shrinks has lost 4 of its 5 objects"), "{held}");
    assert_eq!(["c0", "c4"].map(|name| placed.get("configmap", name)["data"]["k"].take()), ["1.0.0", "1.0.0"]);

    hub().kubectl(held.split_once("kubectl ").unwrap().1.split(' ')).ok();
    member().wait_gone("configmap", "shrinks", "c4");
    assert_eq!(placed.get("configmap", "c0")["data"]["k"], "1.0.1");
}

#[test]
fn a_chart_whose_objects_partly_stay_runs_no_delete_hook() {
    let placed = calm::placed("partly");
    let chart = Chart::new("partly", "1.0.0")
        .file("crds/widgets.yaml", crd("partly.example"))
        .template("stays", config_map("stays", "1"))
        .template("goes", config_map("goes", "1"))
        .template("hook", hook(config_map("hook-wipe", "1"), "pre-delete,post-delete"));
    placed.apply(json!({"charts": [placed.entry(&chart, json!({}))]})).ready();
    placed.apply(json!({"manifests": [config_map("stays", "1")], "defaultNamespace": "partly"})).ready();
    assert_eq!(["stays", "goes", "hook-wipe"].map(|name| placed.has("configmap", name)), [true, false, false]);
}

#[test]
fn an_uninstall_ends_although_its_crd_stays_wanted() {
    let placed = calm::placed("shared-crd");
    let chart = Chart::new("shared-crd", "1.0.0")
        .file("crds/widgets.yaml", crd("shared-crd.example"))
        .template("a", config_map("a", "1"))
        .template("hook", hook(config_map("hook-last", "1"), "post-delete"));
    placed.apply(json!({"charts": [placed.entry(&chart, json!({}))]})).ready();
    placed.apply(json!({"manifests": [crd("shared-crd.example")]})).ready();
    assert_eq!(["a", "hook-last"].map(|name| placed.has("configmap", name)), [false, true]);
}

#[test]
fn an_object_that_becomes_a_hook_is_kept() {
    let placed = calm::placed("becomes");
    let chart = |version, a| Chart::new("becomes", version).template("a", a).template("b", config_map("b", version));
    placed.apply(json!({"charts": [placed.entry(&chart("1.0.0", config_map("a", "1")), json!({}))]})).ready();
    let uid = placed.get("configmap", "a")["metadata"]["uid"].take();
    placed.entry(&chart("2.0.0", hook(config_map("a", "2"), "pre-upgrade")), json!({}));
    member().wait_for("configmap", "becomes", "b", |b| b["data"]["k"] == "2.0.0");
    placed.ready();
    let after = placed.get("configmap", "a");
    assert_eq!((&after["metadata"]["uid"], &after["data"]["k"]), (&uid, &json!("2")));
}
