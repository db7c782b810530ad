//! What the hub writes for charts and hooks, and what it tells members about objects that a chart may have.

use serde_json::{Value, json};

use crate::{played::*, scene::*};

fn with_charts(group: &str, charts: &[&Value]) -> Value {
    json!({"clusterSelector": labelled("group", group), "charts": charts})
}

fn is_terminating(work: &Value) -> bool {
    work["metadata"]["deletionTimestamp"].is_string()
}

#[test]
fn each_cluster_gets_its_own_values_and_patches_and_any_change_is_a_revision() {
    group("merged", 2);
    let secret = |password: &str| {
        let values = json!({"db": {"password": password, "host": "none"}, "off": null});
        let metadata = json!({"namespace": "default", "name": "merged"});
        hub().apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"values.yaml": values.to_string()}}));
    };
    secret("hunter2");
    let second = labelled("pennant.dev/cluster", "merged-1");
    let mut entry = chart("merged", "1.0.0");
    entry["valuesFrom"] = json!([{"kind": "Secret", "namespace": "default", "name": "merged"}]);
    entry["values"] = json!({"db": {"host": "db.$(cluster.name)", "tls": null}, "size": 3});
    entry["overrides"] = json!([{"clusterSelector": second, "values": {"size": 1}}]);
    let mut spec = with_charts("merged", &[&entry]);
    let patch = |value: &str| json!([{"op": "add", "path": "/data/k", "value": value}]);
    spec["overrides"] =
        json!([{"clusterSelector": second, "target": {"name": "a"}, "patch": patch("$(cluster.name)")}]);
    spec["defaultNamespace"] = json!("shop");
    spec["confirmRemoval"] = json!({"objects": "Always"});
    let placed = place("merged", spec);
    let first = placed.ready();
    assert_eq!(message(&first), "available on 2 clusters");

    let workload = |cluster| placed.work(cluster)["spec"]["workload"].take();
    let [plain, special] = ["merged-0", "merged-1"].map(|cluster| workload(cluster)["charts"][0].take());
    let values =
        |host: &str, size| json!({"db": {"password": "hunter2", "host": host, "tls": null}, "off": null, "size": size});
    assert_eq!([&plain["values"], &special["values"]], [&values("db.merged-0", 3), &values("db.merged-1", 1)]);
    assert_eq!(plain["patches"], Value::Null);
    assert_eq!(special["patches"], json!([{"index": 0, "target": {"name": "a"}, "patch": patch("merged-1")}]));
    assert_eq!([&plain["namespace"], &plain["confirmRemoval"]], ["shop", "Always"]);
    assert_eq!(workload("merged-0")["hidden"], json!(["hunter2"]));

    secret("letmein");
    let second = placed.wait(|placement| revision(placement) != revision(&first));
    chart("merged", "1.0.1");
    placed.wait(|placement| ![revision(&first), revision(&second)].contains(&revision(placement)));
    placed.at("merged-1").wait(|work| {
        let now = &work["spec"]["workload"]["charts"][0];
        now["archive"] != special["archive"]
            && now["values"]["db"]["password"] == "letmein"
            && now["entry"] == special["entry"]
    });

    placed.change(json!({"charts": null}));
    placed.says("RemovalHeld", "release shop/merged");
    placed.change(json!({"charts": [entry, entry]}));
    placed.says("InvalidSpec", "charts[0] is the release shop/merged too");
}

#[test]
fn hooks_are_delivered_only_on_request_and_all_in_the_first_work() {
    group("hooked", 1);
    let mut hook = config_map("default", "hooked-hook", "$(cluster.name)");
    hook["metadata"]["annotations"] = json!({"helm.sh/hook": "pre-install"});
    let large = |name| config_map("default", name, &"x".repeat(600_000));
    let manifests = [large("hooked-a"), large("hooked-b"), hook];
    let placed = place("hooked", json!({"clusterSelector": labelled("group", "hooked"), "manifests": manifests}));
    placed.says("Available", "ConfigMap default/hooked-hook (hooks: true runs them)");
    assert!(hub().pennant(["retry", "hooked"]).fails().contains("has no charts or hooks"));
    assert!(hub().pennant(["retry", "hookde"]).fails().contains("did you mean hooked?"));

    placed.change(json!({"hooks": true, "substitute": true}));
    assert_eq!(message(&placed.ready()), "available on 1 cluster");
    let works = placed.works();
    assert_eq!(works.iter().map(|work| &work["spec"]["workload"]["hooks"]).collect::<Vec<_>>(), [true, true]);
    assert_eq!(contents(&works[0]), ["ConfigMap/hooked-a", "ConfigMap/hooked-hook"]);
    assert_eq!(works[0]["spec"]["workload"]["manifests"][0]["data"]["k"], "hooked-0");
}

#[test]
fn a_retry_reaches_the_failed_cluster_of_a_stalled_rollout_first_and_is_no_revision() {
    mute_group("retried", 2);
    let mut spec = for_group("retried", "1", json!({"maxUnavailable": 1}));
    spec["hooks"] = json!(true);
    let placed = place("retried", spec);
    let [healthy, failed] = ["retried-0", "retried-1"].map(|cluster| placed.at(cluster));
    healthy.report("Available", "");
    failed.report("HookFailed", "Job migrate failed");
    placed.change(json!({"rollout": {"progressDeadline": "1s"}}));
    let stalled = placed.says("ProgressDeadlineExceeded", "Job migrate failed");

    let retry = || {
        hub().pennant(["retry", "retried"]).ok();
        hub().get("crp", "", "retried")["metadata"]["annotations"]["pennant.dev/retry"].take()
    };
    let first = retry();
    failed.wait(|work| work["spec"]["workload"]["retry"] == first);
    failed.report("HookFailed", "Job migrate failed again");
    placed.says("ProgressDeadlineExceeded", "failed again");
    assert_eq!(placed.work("retried-0")["spec"]["workload"]["retry"], Value::Null);

    let second = retry();
    assert_ne!(first, second);
    for cluster in [&failed, &healthy] {
        cluster.wait(|work| work["spec"]["workload"]["retry"] == second);
        cluster.report("Available", "");
    }
    assert_eq!(revision(&placed.ready()), revision(&stalled));

    // A tool that prunes the annotation asks for nothing.
    hub().patch("crp", "", "retried", &json!({"metadata": {"annotations": {"pennant.dev/retry": null}}}));
    placed.release("2");
    let work = healthy.wait(|work| work["spec"]["workload"]["manifests"][0]["data"]["k"] == "2");
    assert_eq!(work["spec"]["workload"]["retry"], second);
}

#[test]
fn a_failed_delete_hook_is_shown_and_a_retry_or_deletion_none_reaches_its_work() {
    mute_group("stuck", 2);
    let mut spec = for_group("stuck", "1", json!({"maxUnavailable": 2}));
    spec["hooks"] = json!(true);
    let placed = place("stuck", spec);
    let works = ["stuck-0", "stuck-1"].map(|cluster| placed.at(cluster));
    works.iter().for_each(|work| work.report("Available", ""));
    placed.ready();
    let fail = |work: &Played| {
        work.wait(is_terminating);
        work.report("HookFailed", "Job drain failed");
    };

    relabel(hub(), "stuck-1", "group", "other");
    fail(&works[1]);
    let shown = placed.has_problems(&[("stuck-1", "HookFailed")]);
    assert_eq!(shown["status"]["problems"][0]["message"], "Job drain failed");
    hub().pennant(["retry", "stuck"]).ok();
    works[1].wait(|work| work["metadata"]["annotations"]["pennant.dev/retry"].is_string());

    placed.delete();
    fail(&works[0]);
    placed.says("Deleting", "(stuck-0: Job drain failed). Run `pennant retry stuck`");
    placed.change(json!({"policy": {"deletion": "None"}}));
    for work in &works {
        work.wait(|work| work["spec"]["policy"]["deletion"] == "None");
    }
}

#[test]
fn a_renamed_placement_keeps_its_work_until_the_new_one_has_rendered_the_release() {
    mute_group("renamed-chart", 1);
    let mut spec = with_charts("renamed-chart", &[&chart("renamed-chart", "1.0.0")]);
    let old = place("renamed-chart", spec.clone());
    old.at("renamed-chart-0").report("Available", "");
    old.ready();
    old.delete();
    spec["suspend"] = json!(true);
    let new = place("renamed-chart-new", spec);
    let kept = old.says("Deleting", "until placement renamed-chart-new has reached renamed-chart-0");
    assert!(!message(&kept).contains("ten minutes"), "{kept}");

    new.change(json!({"suspend": false}));
    new.at("renamed-chart-0").report("Rendering", "chart web");
    old.says("Deleting", "a chart that is not rendered there yet");
    assert!(!is_terminating(&old.work("renamed-chart-0")));
    new.at("renamed-chart-0").report("Available", "");
    old.at("renamed-chart-0").wait(is_terminating);
}

#[test]
fn the_objects_of_a_chart_that_moves_to_another_placement_wait_until_that_has_rendered_it() {
    mute_group("moved-chart", 1);
    let entry = chart("moved-chart", "1.0.0");
    // It is older than the other, so only the release's name says that it is where the objects go.
    let mut spec = with_charts("moved-chart", &[&entry]);
    spec["suspend"] = json!(true);
    let new = place("moved-chart-new", spec);
    new.says("Suspended", "");
    let old = place("moved-chart", with_charts("moved-chart", &[&entry]));
    let work = old.at("moved-chart-0");
    work.report("Available", "");
    old.ready();

    old.change(json!({"charts": null}));
    work.wait(|work| work["spec"]["workload"]["charts"].is_null());
    work.ask_to_delete("moved-chart");
    work.is_told_to_wait_for(Some("moved-chart-new"));
    new.change(json!({"suspend": false}));
    new.at("moved-chart-0").report("Available", "");
    work.is_told_to_wait_for(None);
}
