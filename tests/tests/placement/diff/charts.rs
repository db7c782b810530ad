//! A diff of charts and hooks, with the real Helm.

use base64::{Engine, prelude::BASE64_STANDARD};
use pennant_testbed::PackedChart;
use serde_json::{Value, json};

use super::*;

/// Its password is drawn once, and looked up from then on.
const SECRET: &str = r#"
{{- $old := lookup "v1" "Secret" .Release.Namespace "drawn" }}
{apiVersion: v1, kind: Secret, metadata: {name: drawn}, data: {password: {{ dig "data" "password" (randAlphaNum 20 | b64enc) $old }}}}"#;
const SETTINGS: &str = r#"{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {k: "{{ .Values.k }}"}}"#;

fn hook(name: &str, events: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "annotations": {"helm.sh/hook": events}}})
}

/// The ConfigMap that [`PackedChart::store`] would apply.
pub fn in_file(name: &str, chart: &PackedChart) -> Value {
    let archive = BASE64_STANDARD.encode(std::fs::read(&chart.path).unwrap());
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "default"}, "binaryData": {"chart.tgz": archive}})
}

#[test]
fn an_unchanged_chart_has_its_kept_render_and_a_changed_one_is_rendered_without_secrets() {
    let here = "diff-chart";
    let hooks = [hook("install", "pre-install"), hook("migrate", "pre-upgrade"), hook("wipe", "pre-delete")];
    let hooks = hooks.map(|hook| hook.to_string()).join("\n---\n");
    let files =
        [("templates/secret.yaml", SECRET), ("templates/settings.yaml", SETTINGS), ("templates/hooks.yaml", &hooks)];
    let chart = PackedChart::new(here, &files);
    let entry = |k: &str| {
        let source = json!({"from": source("ConfigMap", "default", here)});
        json!([{"name": here, "namespace": here, "createNamespace": true, "source": source, "values": {"k": k}}])
    };
    let live = on_member(here, json!({"charts": entry("1")}));
    let new = diff(&[in_file(here, &chart), live.clone()]);
    new.is(
        1,
        &[
            "Create Namespace/diff-chart",
            "Create ConfigMap/settings",
            "Create Secret/drawn",
            "RunHook ConfigMap/install",
        ],
    );
    assert!(member().find("namespace", "", here).is_none());

    chart.store(hub());
    deliver(&live);
    let kept = || member().list_labelled("secret", "pennant-agent-state", &format!("pennant.dev/release={here}"));
    let (before, password) = (kept(), member().get("secret", here, "drawn")["data"]["password"].take());
    for user in [hub() as &Api, &CI] {
        assert!(!diff_as(user, std::slice::from_ref(&live)).is(0, &[]).text.contains("pennant-query"));
        let patch =
            json!([{"target": {"name": "settings"}, "patch": [{"op": "add", "path": "/data/more", "value": "1"}]}]);
        diff_as(user, &[edited(&live, json!({"overrides": patch}))])
            .is(1, &["Update ConfigMap/settings", "RunHook ConfigMap/migrate"]);
    }
    let changed = diff_as(&CI, &[edited(&live, json!({"charts": entry("2")}))]);
    changed
        .is(1, &["Update ConfigMap/settings", "Update Secret/drawn", "RunHook ConfigMap/migrate"])
        .says("rendered as pennant-query");
    assert_eq!(
        changed.of("drawn")["fields"],
        json!([{"path": "/data/password", "live": "(hidden)", "wanted": "(hidden)"}])
    );

    let copy = json!([{"target": {"kind": "Secret"}, "patch": [{"op": "copy", "from": "/data/password", "path": "/metadata/name"}]}]);
    let copied = diff_as(&CI, &[edited(&live, json!({"overrides": copy}))]);
    assert!(copied.code != 0 && !copied.text.contains(password.as_str().unwrap()), "{}", copied.text);

    let broken = PackedChart::new(here, &[("templates/broken.yaml", r#"{{ fail "no port is set" }}"#)]);
    diff(&[in_file(here, &broken), live.clone()]).says("RenderFailed").says("no port is set");
    let dropped = diff(&[edited(&live, json!({"charts": []}))]);
    dropped.is(1, &["Delete ConfigMap/settings", "Delete Secret/drawn", "RunHook ConfigMap/wipe"]);
    assert_eq!(kept(), before);
}

#[test]
fn hooks_among_manifests_run_only_with_a_change() {
    let here = "diff-hooks";
    member().create_namespace(here);
    let manifests = |value| json!([config_map(here, "web", value), hook("migrate", "post-upgrade")]);
    let live = on_member(here, json!({"hooks": true, "defaultNamespace": here, "manifests": manifests("1")}));
    deliver(&live);
    diff(std::slice::from_ref(&live)).is(0, &[]);
    let changed = diff(&[edited(&live, json!({"manifests": manifests("2")}))]);
    changed.is(1, &["Update ConfigMap/web", "RunHook ConfigMap/migrate"]).says("post-upgrade");
}
