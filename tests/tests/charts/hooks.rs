//! When hooks run, when they do not, and what their failure stops.

use pennant_testbed::{condition, kubelet::STATE};
use serde_json::{Value, json};

use crate::{
    parts::*,
    scene::{
        Chart, Placed,
        calm::{self, hub, member},
    },
};

/// A chart with a Deployment, and a Job for each of these hooks, named after its first event.
pub fn chart(name: &str, hooks: &[&str]) -> Chart {
    let chart = Chart::new(name, "1.0.0").file("values.yaml", "{task: task, web: web}");
    hooks.iter().fold(chart.template("web", deployment("web", "{{ .Values.web }}")), |chart, marks| {
        let event = marks.split([' ', ',']).next().unwrap();
        chart.template(event, hook(job(&format!("hook-{event}"), "{{ .Values.task }}"), marks))
    })
}

/// Sets what the stand-in for the kubelet makes of the one pod with this label.
pub fn set_state(placed: Placed, selector: &str, state: &str) {
    let pod = pennant_testbed::eventually("the pod exists", || {
        placed.member.list_labelled("pods", placed.name, selector).pop().ok_or("no")
    });
    placed.member.patch(
        "pod",
        placed.name,
        pod["metadata"]["name"].as_str().unwrap(),
        &json!({"metadata": {"annotations": {STATE: state}}}),
    );
}

#[test]
fn a_failed_hook_stops_the_change_with_its_pods_reason_until_a_retry() {
    let placed = calm::placed("failing");
    let chart = chart("failing", &["pre-install 1 hook-failed"])
        .template("first", hook(config_map("hook-first", "1"), "pre-install 0 hook-succeeded"));
    let mark = member().audit_mark();
    placed.apply(json!({"charts": [placed.entry(&chart, json!({"values": {"task": "running"}}))]}));
    placed.says("HookRunning", "waiting for pre-install hook Job failing/hook-pre-install");
    set_state(placed, "job-name", "broken");
    let message = placed.says("HookFailed", "container main exited with code 1 (Error)");
    assert!(message.contains("pennant retry failing"), "{message}");
    member().wait_gone("configmap", "failing", "hook-first");
    assert!(!placed.has("deployment", "web") && !placed.has("job", "hook-pre-install"));

    hub().pennant(["retry", "failing"]).ok();
    let job = member().wait_exists("job", "failing", "hook-pre-install");
    set_state(placed, &format!("controller-uid={}", job["metadata"]["uid"].as_str().unwrap()), "broken");
    member().wait_gone("configmap", "failing", "hook-first");
    placed.apply(json!({"charts": [placed.entry(&chart, json!({}))]})).ready();
    let runs = hook_writes(member(), mark, "failing").into_iter().filter(|write| write == "+hook-pre-install");
    assert_eq!(runs.count(), 3);
}

#[test]
fn a_hook_that_cannot_start_times_out_and_gives_way_to_a_correction() {
    let placed = calm::placed("stuck");
    let chart = chart("stuck", &["pre-install"]);
    let place = |fields: Value| placed.apply(json!({"charts": [placed.entry(&chart, fields)]}));
    place(json!({"values": {"task": "running"}, "hookTimeout": "1s"})).says("HookFailed", "has not ended within 1s");
    place(json!({"values": {"task": "missing"}, "hookTimeout": "1h"})).says("HookRunning", "ImagePullBackOff");
    place(json!({"hookTimeout": "1h"})).ready();
}

#[test]
fn a_hook_that_is_removed_as_it_ends_has_succeeded() {
    let placed = calm::placed("fleeting");
    let mut fleeting = hook(job("hook-fleeting", "task"), "pre-install");
    fleeting["spec"]["ttlSecondsAfterFinished"] = json!(0);
    placed
        .apply(json!({"charts": [placed.entry(&chart("fleeting", &[]).template("hook", fleeting), json!({}))]}))
        .ready();
    member().wait_gone("job", "fleeting", "hook-fleeting");
}

#[test]
fn post_hooks_wait_for_the_objects_only_with_wait_and_later_waves_wait_for_them() {
    let place = |name, wait: bool| {
        let placed = calm::placed(name);
        let entry = placed.entry(&chart(name, &["post-install"]), json!({"values": {"web": "unready"}, "wait": wait}));
        let mut later = config_map("hook-later", "1");
        later["metadata"]["annotations"] = json!({"pennant.dev/wave": "1"});
        placed.apply(json!({"charts": [entry], "manifests": [later], "defaultNamespace": name}))
    };
    let mark = member().audit_mark();
    let (eager, patient) = (place("eager", false), place("patient", true));
    member().wait_for("job", eager.name, "hook-post-install", |job| job["status"]["succeeded"] == 1);
    hub().wait_for("work", &member().namespace, "patient", |work| condition(work, "Rendered")["status"] == "True");
    member().wait_for("deployment", "patient", "web", |web| web["status"]["replicas"] == 1);
    assert!(!patient.has("job", "hook-post-install"));

    set_state(patient, "app=web", "running");
    patient.ready();
    assert_eq!(hook_writes(member(), mark, "patient"), ["+hook-post-install", "+hook-later"]);
}

#[test]
fn a_failed_test_keeps_a_cluster_from_being_available() {
    let placed = calm::placed("tested");
    let chart = chart("tested", &["test"]);
    let place = |fields: Value| placed.apply(json!({"charts": [placed.entry(&chart, fields)]}));
    place(json!({"values": {"task": "broken"}})).ready();
    assert!(!placed.has("job", "hook-test"));
    place(json!({"values": {"task": "broken:2"}, "test": true}))
        .says("HookFailed", "test hook Job tested/hook-test has failed");
    let work = placed.work();
    assert_eq!(["Applied", "Available"].map(|type_| &condition(&work, type_)["status"]), ["True", "False"]);
}

#[test]
fn a_failed_delete_hook_keeps_the_objects_until_the_policy_is_none() {
    let placed = calm::placed("undeletable");
    let entry =
        placed.entry(&chart("undeletable", &["pre-delete", "post-delete"]), json!({"values": {"task": "broken"}}));
    placed.apply(json!({"charts": [entry]})).ready();
    hub().delete("crp", "", "undeletable");
    placed.wait(|placement| {
        placement["status"].to_string().contains("pre-delete hook Job undeletable/hook-pre-delete has failed")
    });
    let first_try = placed.get("job", "hook-pre-delete")["metadata"]["uid"].take();

    hub().pennant(["retry", "undeletable"]).ok();
    member().wait_for("job", "undeletable", "hook-pre-delete", |job| job["metadata"]["uid"] != first_try);
    hub().patch("crp", "", "undeletable", &json!({"spec": {"policy": {"deletion": "None"}}}));
    hub().wait_gone("crp", "", "undeletable");
    assert!(placed.has("deployment", "web") && !placed.has("job", "hook-post-delete"));
}

#[test]
fn a_chart_that_leaves_the_spec_is_uninstalled_with_its_hooks() {
    let placed = calm::placed("dropped");
    let entry = placed.entry(&chart("dropped", &["pre-delete", "post-delete"]), json!({}));
    let spec = |charts: Value| json!({"charts": charts, "manifests": [config_map("stays", "1")], "defaultNamespace": "dropped"});
    placed.apply(spec(json!([entry]))).ready();
    let mark = member().audit_mark();
    placed.apply(spec(json!([]))).ready();
    let order = writes(member(), mark, "dropped", |name| name != "stays");
    assert_eq!(order, ["+hook-pre-delete", "-web", "+hook-post-delete"]);
}

#[test]
fn renaming_a_placement_runs_no_hook_and_changes_no_password() {
    let old = calm::placed("renamed");
    let chart = chart("renamed", &["pre-install,pre-upgrade,pre-delete,post-delete"])
        .template("a", config_map("a", "{{ randAlphaNum 9 }}"));
    let spec = json!({"charts": [old.entry(&chart, json!({}))]});
    old.apply(spec.clone()).ready();
    let (before, mark) = (old.get("configmap", "a"), member().audit_mark());

    hub().delete("crp", "", "renamed");
    let new = calm::placed("renamed-anew").apply(spec);
    hub().wait_gone("crp", "", "renamed");
    let work = hub().wait_condition("work", &member().namespace, new.name, "Ready");
    let after = old.get("configmap", "a");
    assert_eq!((&after["data"], &after["metadata"]["uid"]), (&before["data"], &before["metadata"]["uid"]));
    assert_eq!(work["status"]["manifestConditions"][0]["origin"], "Created");
    assert_eq!(hook_writes(member(), mark, "renamed"), [""; 0]);
}

#[test]
fn a_second_placement_with_other_values_conflicts_and_upgrades_once_the_first_is_gone() {
    let first = calm::placed("twice");
    let chart = chart("twice", &["pre-upgrade", "pre-delete"]);
    first.apply(json!({"charts": [first.entry(&chart, json!({}))]})).ready();
    let mark = member().audit_mark();
    let second =
        calm::placed("twice-over").apply(json!({"charts": [first.entry(&chart, json!({"values": {"web": "web:2"}}))]}));
    second.says("Conflict", "it belongs to Work twice");
    first.delete();
    second.ready();
    assert_eq!(first.get("deployment", "web")["spec"]["template"]["spec"]["containers"][0]["image"], "web:2");
    assert_eq!(hook_writes(member(), mark, "twice"), ["+hook-pre-upgrade"]);
}

#[test]
fn hooks_among_plain_manifests_run_once_for_each_change_across_all_parts() {
    let placed = calm::placed("plain");
    let mark = member().audit_mark();
    let place = |version: &str| {
        let events = ["pre-install", "post-install", "pre-upgrade", "pre-delete", "post-delete"];
        let mut manifests = events.map(|event| hook(job(&format!("hook-{event}"), "task"), event)).to_vec();
        manifests.push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "plain"}}));
        manifests.extend(["large-1", "large-2"].map(|name| config_map(name, &version.repeat(650_000))));
        placed.apply(json!({"manifests": manifests, "hooks": true, "defaultNamespace": "plain"})).ready();
    };
    place("1");
    assert_eq!(hub().list_labelled("work", "", "pennant.dev/placement=plain").len(), 2);
    place("2");
    placed.delete();
    let mut order = writes(member(), mark, "plain", |name| name.starts_with("hook-") || name.starts_with("large-"));
    order.iter_mut().for_each(|write| *write = write.trim_end_matches(['1', '2']).into());
    let expected = "+hook-pre-install +large- +large- +hook-post-install +hook-pre-upgrade +large- +large- \
                    +hook-pre-delete -large- -large- +hook-post-delete";
    assert_eq!(order.join(" "), expected);
}

#[test]
fn a_retry_of_a_post_hook_keeps_the_render_and_a_missing_namespace_is_named() {
    let placed = calm::placed("resumed");
    let chart = chart("resumed", &["pre-install"])
        .template("a", config_map("a", "{{ randAlphaNum 9 }}"))
        .template("post", hook(job("hook-post", "broken"), "post-install"));
    let mark = member().audit_mark();
    placed.apply(json!({"charts": [placed.entry(&chart, json!({"createNamespace": false}))]}));
    placed.says("ApplyFailed", "createNamespace");
    member().create_namespace("resumed");
    placed.says("HookFailed", "post-install");
    let (random, first_try) = (placed.get("configmap", "a")["data"].take(), placed.get("job", "hook-post"));

    hub().pennant(["retry", "resumed"]).ok();
    member().wait_for("job", "resumed", "hook-post", |job| job["metadata"]["uid"] != first_try["metadata"]["uid"]);
    assert_eq!(placed.get("configmap", "a")["data"], random);
    assert_eq!(hook_writes(member(), mark, "resumed").iter().filter(|write| *write == "+hook-pre-install").count(), 1);
}
