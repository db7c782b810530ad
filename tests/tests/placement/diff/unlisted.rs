//! `pennant:diff-user` cannot get at what came from a Secret either where no Work lists it as hidden.

use pennant_testbed::PackedChart;
use serde_json::{Value, json};

use super::{
    charts::in_file,
    secrets::{PASSWORD, tried},
    *,
};

fn holding(name: &str, texts: Value) -> Value {
    let mut holder = secret("default", name, "");
    holder["stringData"] = texts;
    holder
}

fn settings(namespace: &str, data: Value) -> Value {
    let mut settings = config_map(namespace, "settings", "");
    settings["data"] = data;
    settings
}

#[test]
fn an_authors_template_or_reference_gets_no_short_value() {
    let here = "diff-short";
    member().create_namespace(here);
    hub().apply(&holding(here, json!({"values.yaml": "{pin: 4711, debug: false}"})));
    let chart = |expression: &str| {
        let data = format!("{{k: {{{{ {expression} | quote }}}}, debug: '{{{{ .Values.debug }}}}'}}");
        let shown = format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: shown}}, data: {data} }}");
        PackedChart::new(here, &[("templates/shown.yaml", &shown)])
    };
    let packed = chart("tpl .Values.k .").store(hub());
    let from = source("Secret", "default", here);
    let per_cluster = source("Secret", "default", "diff-short-code");
    hub().apply(&holding("diff-short-code", json!({"code": "q7z"})));
    let with = |k: &str, reference: &str| {
        let chart =
            json!({"name": here, "namespace": here, "source": packed, "valuesFrom": [from], "values": {"k": k}});
        let manifests = [settings(here, json!({"url": "db.$(cluster.values.code).example", "k": reference}))];
        let spec =
            json!({"charts": [chart], "manifests": manifests, "substitute": true, "clusterValuesFrom": [per_cluster]});
        on_member(here, spec)
    };
    let live = with("1", "1");
    deliver(&live);
    tried(&[in_file(here, &chart("tpl .Values.k .")), live.clone()]).is(0, &[]);
    let wanted = |seen: Diff, name: &str| {
        assert_eq!(seen.of(name)["fields"].as_array().unwrap().len(), 1, "{}", seen.text);
        seen.of(name)["fields"][0]["wanted"].clone()
    };
    assert_eq!(wanted(tried(&[with("2", "1")]), "shown"), "2");
    assert_eq!(wanted(tried(&[in_file(here, &chart("3")), live.clone()]), "shown"), "3");

    assert_eq!(wanted(tried(&[with("1", "$(cluster.values.code)")]), "settings"), "(hidden)");
    assert_eq!(wanted(tried(&[with("{{ .Values.pin }}", "1")]), "shown"), "(hidden)");
    let failing = chart(r#"fail (printf "%v and %v." .Values.pin .Values.debug)"#);
    tried(&[in_file(here, &failing), live.clone()]).says("(hidden) and (hidden).");

    // A guess in a Secret of the author's own gets no stand-in to compare.
    let mut guessing = live;
    let guess = json!({"kind": "Secret", "namespace": "default", "name": "guess"});
    guessing["spec"]["charts"][0]["valuesFrom"] = json!([from, guess]);
    let comparing = in_file(here, &chart("eq .Values.pin .Values.guess"));
    let seen = tried(&[comparing, holding("guess", json!({"values.yaml": "guess: '4711'"})), guessing]);
    assert_eq!(wanted(seen, "shown"), "false");
}

#[test]
fn manifests_from_a_secret_show_paths_and_take_no_new_override() {
    let here = "diff-filed";
    member().create_namespace(here);
    let mut filed = settings(here, json!({"url": PASSWORD}));
    filed["immutable"] = json!(true);
    hub().apply(&holding(here, json!({"settings.json": filed.to_string()})));
    let live = on_member(here, json!({"manifestsFrom": [source("Secret", "default", here)]}));
    deliver(&live);
    tried(std::slice::from_ref(&live)).is(0, &[]);

    let removal = json!({"overrides": [{"patch": [{"op": "remove", "path": "/data/url"}]}]});
    tried(&[edited(&live, removal)]).is(2, &[]).says("spec.overrides:");
    filed["data"]["url"] = json!("none");
    let inline = [edited(&live, json!({"manifestsFrom": [], "manifests": [filed]}))];
    let seen = tried(&inline);
    seen.is(2, &["Refuse ConfigMap/settings"]).says("the cause is hidden").says("manifests from a Secret");
    assert_eq!(seen.of("settings")["fields"], json!([{"path": "/data/url", "live": "(hidden)", "wanted": "(hidden)"}]));
    assert_eq!(diff(&inline).of("settings")["fields"][0]["wanted"], "none");
}

#[test]
fn the_password_before_a_failed_rotation_stays_hidden() {
    let here = "diff-rotated";
    member().create_namespace(here);
    hub().apply(&secret("default", here, PASSWORD));
    let with = |data: Value| {
        let mut settings = settings(here, data);
        settings["immutable"] = json!(true);
        let from = [source("Secret", "default", here)];
        on_member(here, json!({"manifests": [settings], "substitute": true, "clusterValuesFrom": from}))
    };
    deliver(&with(json!({"url": "$(cluster.values.password)"})));
    hub().apply(&secret("default", here, "the-next-password"));
    hub().wait_reason("work", "pennant-member-eu-1", here, "Stalled", "Immutable");
    tried(&[with(json!({"url": "none"}))]).says("/data/url").says("behind its Work");
    hub().delete("crp", "", here);
}

#[test]
fn nor_is_it_shown_after_a_failed_render() {
    let here = "diff-unrendered";
    member().create_namespace(here);
    hub().apply(&holding(here, json!({"values.yaml": format!("password: {PASSWORD}")})));
    let template = r#"{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {url: {{ required "none" .Values.password }} }}"#;
    let packed = PackedChart::new(here, &[("templates/settings.yaml", template)]).store(hub());
    let chart =
        json!({"name": here, "namespace": here, "source": packed, "valuesFrom": [source("Secret", "default", here)]});
    deliver(&on_member(here, json!({"charts": [chart]})));
    hub().apply(&holding(here, json!({"values.yaml": "pasword: the-next-password"})));
    hub().wait_reason("work", "pennant-member-eu-1", here, "Stalled", "RenderFailed");
    let inline = on_member(here, json!({"manifests": [settings(here, json!({"url": "none"}))]}));
    let seen = tried(&[inline]);
    // An unrendered chart holds up the removals of other tests.
    hub().apply(&holding(here, json!({"values.yaml": "password: the-next-password"})));
    seen.says("/data/url").says("behind its Work");
}
