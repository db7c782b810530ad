//! What a member makes of a Work with `workload.rollback`.

use serde_json::{Value, json};

use crate::{
    hooks::chart,
    parts::*,
    scene::calm::{self, hub, member},
};

/// A Work of the test's own, since a placement would undo an edit of its Works.
fn send(name: &str, workload: Value, policy: Value) {
    let metadata = json!({"namespace": member().namespace, "name": name});
    let spec = json!({"workload": workload, "policy": policy});
    hub().apply(
        &json!({"apiVersion": "multicluster.x-k8s.io/v1alpha1", "kind": "Work", "metadata": metadata, "spec": spec}),
    );
}

fn wait(name: &str, reason: &str) {
    hub().wait_reason("work", &member().namespace, name, "Ready", reason);
}

#[test]
fn a_chart_returns_to_its_earlier_render_with_rollback_hooks_after_any_kind_of_failure() {
    let extras = "{{ range until (int (default 0 .Values.extras)) }}\n---\n\
                  {apiVersion: v1, kind: ConfigMap, metadata: {name: extra-{{ . }}}}\n{{ end }}\n\
                  {{ if .Values.fail }}{{ fail .Values.fail }}{{ end }}";
    let chart = chart("returning", &["pre-upgrade", "pre-rollback", "post-rollback"])
        .template("password", config_map("password", "{{ randAlphaNum 9 }}"))
        .template("extras", extras);
    // It has the hub store the archive.
    let source = calm::placed("returning-source");
    source.apply(json!({"charts": [source.entry(&chart, json!({}))]})).ready();
    let entry = source.work()["spec"]["workload"]["charts"][0].take();
    let placed = calm::placed("returning");
    let deliver = |values: Value, rollback: bool, reason: &str| {
        let entry =
            crate::scene::with(entry.clone(), json!({"name": "returning", "namespace": "returning", "values": values}));
        let mark = member().audit_mark();
        send("returning", json!({"charts": [entry], "rollback": rollback}), json!({}));
        wait("returning", reason);
        hook_writes(member(), mark, "returning").into_iter().filter(|write| write.starts_with('+')).collect::<Vec<_>>()
    };
    let password = || placed.get("configmap", "password")["data"].take();
    let rollback_hooks = ["+hook-pre-rollback", "+hook-post-rollback"];

    deliver(json!({}), false, "Available");
    let first = password();
    assert_eq!(deliver(json!({}), true, "Available"), [""; 0]);

    deliver(json!({"web": "web:2"}), false, "Available");
    deliver(json!({"extras": 5}), false, "Available");
    assert!(password() != first && placed.has("configmap", "extra-4"));
    assert_eq!(deliver(json!({}), true, "Available"), rollback_hooks);
    assert!(password() == first && !placed.has("configmap", "extra-4"));
    assert_eq!(deliver(json!({}), false, "Available"), [""; 0]);

    deliver(json!({"task": "broken"}), false, "HookFailed");
    assert_eq!(deliver(json!({}), true, "Available"), rollback_hooks);
    deliver(json!({"fail": "no"}), false, "RenderFailed");
    assert_eq!(deliver(json!({}), true, "Available"), [""; 0]);
    assert_eq!(password(), first);
}

#[test]
fn a_rollback_of_manifests_runs_its_hooks_keeps_data_and_leaves_a_crd_as_it_is() {
    let name = "returning-plain";
    member().create_namespace(name);
    let definition = "widgets.returning.example.com";
    let mut earlier =
        ["pre-upgrade", "pre-rollback"].map(|event| hook(config_map(&format!("hook-{event}"), "1"), event)).to_vec();
    let mut later = earlier.clone();
    earlier.extend([crd("returning.example.com"), config_map("settings", "1")]);
    let mut upgraded = crd("returning.example.com");
    upgraded["spec"]["names"]["shortNames"] = json!(["rwidget"]);
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "returning-added"}});
    later.extend([upgraded, config_map("settings", "2"), config_map("added", "2"), namespace]);
    let deliver = |manifests: &[Value], rollback: bool| {
        let workload = json!({"manifests": manifests, "hooks": true, "defaultNamespace": name, "rollback": rollback});
        send(name, workload, json!({"prune": "All"}));
        wait(name, "Available");
    };
    deliver(&earlier, false);
    deliver(&later, false);
    let mark = member().audit_mark();
    deliver(&earlier, true);

    assert_eq!(writes(member(), mark, name, |_| true), ["+hook-pre-rollback", "+settings", "-added"]);
    let released = member().get("namespace", "", "returning-added")["metadata"].take();
    assert!(released["deletionTimestamp"].is_null() && released["ownerReferences"].is_null(), "{released}");
    assert_eq!(member().get("crd", "", definition)["spec"]["names"]["shortNames"], json!(["rwidget"]));
}
