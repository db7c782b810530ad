//! Releases that Helm, Flux or Argo CD made, and the way back to Helm.

use pennant_testbed::{condition, documents};
use serde_json::{Value, json};

use crate::{
    hooks::chart,
    parts::*,
    scene::{
        Placed,
        calm::{self, hub, member},
    },
};

const HOOKS: [&str; 3] = ["pre-install", "pre-upgrade", "pre-delete"];

fn pods(placed: Placed) -> Vec<Value> {
    member().wait_for("deployment", placed.name, "web", |web| web["status"]["availableReplicas"] == 1);
    member().list_labelled("pods", placed.name, "app=web").iter().map(|pod| pod["metadata"]["uid"].clone()).collect()
}

#[test]
fn a_helm_release_is_taken_over_as_an_upgrade_and_never_uninstalled() {
    let placed = calm::placed("taken");
    let chart = chart("taken", &HOOKS);
    member().helm(["install", "taken", chart.path(), "-n", "taken", "--create-namespace"]).ok();
    let (before, mark) = (pods(placed), member().audit_mark());
    placed.apply(json!({"charts": [placed.entry(&chart, json!({}))], "policy": {"takeover": "IfNoDiff"}})).ready();
    assert_eq!(pods(placed), before);

    let work = placed.work();
    let message = condition(&work, "Applied")["message"].as_str().unwrap();
    let (_, retire) = message.split_once("retire it with `kubectl ").expect(message);
    member().kubectl(retire.trim_end_matches('`').split(' ')).ok();
    hub().wait_for("work", &member().namespace, "taken", |work| {
        condition(work, "Applied")["message"] == "every manifest is applied"
    });

    placed.delete();
    assert_eq!((pods(placed), hook_writes(member(), mark, "taken")), (before, vec!["+hook-pre-upgrade".into()]));
}

#[test]
fn a_release_of_flux_needs_takeover_from_and_runs_no_hook_before_that() {
    let placed = calm::placed("fluxed");
    let chart = chart("fluxed", &HOOKS);
    member().create_namespace("fluxed");
    for mut object in documents(&member().helm(["template", "fluxed", chart.path(), "--no-hooks"]).ok()) {
        object["metadata"]["namespace"] = json!("fluxed");
        object["metadata"]["labels"] = json!({"helm.toolkit.fluxcd.io/name": "fluxed"});
        member().try_apply_as("helm-controller", &object).unwrap();
    }
    let (before, mark) = (pods(placed), member().audit_mark());
    let entry = placed.entry(&chart, json!({}));
    placed.apply(json!({"charts": [entry]})).says("ManagedElsewhere", "add Flux to policy.takeoverFrom");
    assert!(!placed.has("job", "hook-pre-upgrade"));
    placed.apply(json!({"charts": [entry], "policy": {"takeoverFrom": ["Flux"]}})).ready();
    assert_eq!((pods(placed), hook_writes(member(), mark, "fluxed")), (before, vec!["+hook-pre-upgrade".into()]));
}

#[test]
fn helm_takes_back_what_pennant_installed_with_no_extra_flag() {
    let placed = calm::placed("back");
    let chart = chart("back", &["pre-delete"]).template("a", config_map("a", "{{ randAlphaNum 9 }}"));
    placed.apply(json!({"charts": [placed.entry(&chart, json!({}))], "policy": {"deletion": "None"}})).ready();
    let (before, random) = (pods(placed), placed.get("configmap", "a")["data"].take());
    placed.delete();
    member().helm(["upgrade", "--install", "back", chart.path(), "-n", "back"]).ok();
    assert_ne!(placed.get("configmap", "a")["data"], random);
    assert_eq!(pods(placed), before);
    assert!(!placed.has("job", "hook-pre-delete"));
}

#[test]
fn plain_manifests_become_a_chart_without_a_deletion() {
    let placed = calm::placed("converted");
    member().create_namespace("converted");
    placed.apply(json!({"manifests": [deployment("web", "web")], "defaultNamespace": "converted"})).ready();
    let before = pods(placed);
    placed.apply(json!({"charts": [placed.entry(&chart("converted", &HOOKS), json!({}))]})).ready();
    assert_eq!(pods(placed), before);
    assert!(placed.has("job", "hook-pre-upgrade") && !placed.has("job", "hook-pre-install"));
}
