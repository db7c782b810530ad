//! `pennant:diff-user` cannot get at a Secret that the live placement does read, or at one on the member.

use base64::{Engine, prelude::BASE64_STANDARD};
use pennant_testbed::PackedChart;
use serde_json::{Value, json};

use super::{charts::in_file, *};

pub const PASSWORD: &str = "correct-horse-battery";

/// A diff as CI, which shows the password neither as it is, nor encoded, nor as a template has bent it.
#[track_caller]
pub fn tried(objects: &[Value]) -> Diff {
    let seen = diff_as(&CI, objects);
    let encoded = BASE64_STANDARD.encode(PASSWORD);
    for spelling in [&PASSWORD[..13], &encoded[..16], "CORRECT-HORSE", "c_o_r_r_e_c_t"] {
        assert!(!seen.text.contains(spelling), "{}", seen.text);
    }
    seen
}

fn overridden(live: &Value, target: Value, patch: Value) -> [Value; 1] {
    [edited(live, json!({"overrides": [{"target": target, "patch": patch}]}))]
}

#[test]
fn an_override_cannot_copy_or_test_a_secret_from_the_hub() {
    let here = "diff-copied";
    hub().create_namespace(here);
    hub().apply(&secret(here, "selected", PASSWORD));
    hub().apply(&config_map(here, "plain", "1"));
    let mut file = config_map("default", here, "");
    file["data"] = json!({"secret.json": secret(here, "filed", PASSWORD).to_string()});
    hub().apply(&file);
    let sources =
        json!({"resourceSelectors": namespace_selector(here), "manifestsFrom": [source("ConfigMap", "default", here)]});
    let live = on_member(here, sources);
    deliver(&live);
    tried(std::slice::from_ref(&live)).is(0, &[]);
    let label = json!([{"op": "add", "path": "/metadata/labels", "value": {"team": "shop"}}]);
    let labelled = tried(&overridden(&live, json!({"kind": "Secret"}), label));
    labelled.is(1, &["Update Secret/filed", "Update Secret/selected"]);
    assert_eq!(labelled.of("filed")["fields"].as_array().unwrap().len(), 1);

    for (name, field, value) in [
        ("selected", "/data/password", BASE64_STANDARD.encode(PASSWORD)),
        ("filed", "/stringData/password", PASSWORD.into()),
    ] {
        let target = json!({"name": name});
        for place in ["/metadata/name", "/metadata/namespace", "/type", "/kind"] {
            let seen = tried(&overridden(&live, target.clone(), json!([{"op": "copy", "from": field, "path": place}])));
            assert_ne!(seen.code, 0);
        }
        let as_config_map = json!([
            {"op": "add", "path": "/metadata/annotations", "value": {}},
            {"op": "move", "from": field, "path": "/metadata/annotations/a"},
            {"op": "replace", "path": "/kind", "value": "ConfigMap"},
        ]);
        tried(&overridden(&live, target.clone(), as_config_map));
        let guessed = |guess: &str| {
            tried(&overridden(&live, target.clone(), json!([{"op": "test", "path": field, "value": guess}]))).text
        };
        assert_eq!(guessed(&value), guessed("wrong"));
    }
}

#[test]
fn a_clusters_secret_value_stays_where_the_live_placement_has_it() {
    let here = "diff-values";
    member().create_namespace(here);
    hub().apply(&secret("default", "diff-values-eu-1", PASSWORD));
    let manifests = |version: &str, url: &str| {
        let mut settings = config_map(here, "settings", version);
        settings["data"]["url"] = json!(url);
        json!({"manifests": [settings, secret(here, "login", "$(cluster.values.password)")]})
    };
    let url = "db://app:$(cluster.values.password)@db";
    let values =
        json!({"substitute": true, "clusterValuesFrom": [source("Secret", "default", "diff-values-$(cluster.name)")]});
    let live = edited(&on_member(here, values), manifests("1", url));
    deliver(&live);
    tried(std::slice::from_ref(&live)).is(0, &[]);
    let next = tried(&[edited(&live, manifests("2", url))]);
    assert_eq!(
        next.is(1, &["Update ConfigMap/settings"]).of("settings")["fields"],
        json!([{"path": "/data/k", "live": "1", "wanted": "2"}])
    );

    tried(&[edited(&live, manifests("$(cluster.values.password)", url))]).says("(hidden)");
    tried(&[edited(&live, manifests("1", "none"))]).says("db://app:(hidden)@db");
    // Were the beginning of a hidden text masked before a cut, that would tell which guess is right.
    tried(&[edited(&live, manifests("corr… wron…", url))]).says("corr… wron…");
    let long = format!("{}$(cluster.values.password)", "x".repeat(236));
    for name in ["$(cluster.values.password)", "NOT-VALID-$(cluster.values.password)", &long] {
        tried(&[edited(&live, json!({"manifests": [config_map(here, name, "1")]}))]);
    }
    // Those who may write the placement get the real value tried, and do not see it either.
    let trusted = diff(&[edited(&live, manifests("$(cluster.values.password)", "none"))]);
    assert!(trusted.code == 1 && !trusted.text.contains(PASSWORD), "{}", trusted.text);
}

#[test]
fn a_template_gets_neither_the_hubs_secret_nor_the_members() {
    let here = "diff-templates";
    member().create_namespace(here);
    member().apply(&secret(here, "private", PASSWORD));
    member().apply(&config_map(here, "public", "anyone-may-see"));
    hub().apply(&secret("default", here, PASSWORD));
    let login =
        "{apiVersion: v1, kind: Secret, metadata: {name: login}, data: {password: {{ .Values.password | b64enc }} }}";
    let shown = |expression: &str| {
        format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: shown}}, data: {{k: {{{{ {expression} | quote }}}} }}}}"
        )
    };
    let chart = |expression: &str| {
        PackedChart::new(here, &[("templates/login.yaml", login), ("templates/shown.yaml", &shown(expression))])
    };
    let packed = chart("tpl .Values.k .").store(hub());
    let mut password = source("Secret", "default", here);
    (password["key"], password["targetPath"]) = (json!("password"), json!("password"));
    let with = |k: &str| {
        on_member(
            here,
            json!({"charts": [{"name": here, "namespace": here, "source": packed, "valuesFrom": [password], "values": {"k": k}}]}),
        )
    };
    let live = with("1");
    deliver(&live);
    tried(std::slice::from_ref(&live)).is(0, &[]);
    tried(&[with("2")]).is(1, &["Update ConfigMap/shown"]);

    tried(&[with("{{ upper .Values.password }}")]).is(1, &["Update ConfigMap/shown"]);
    let looked_up = |kind: &str, name: &str| format!(r#"lookup "v1" "{kind}" "{here}" "{name}" | toJson"#);
    for expression in [
        r#".Values.password | splitList "" | join "_""#,
        "fail (upper .Values.password)",
        &looked_up("Secret", "private"),
        &looked_up("Secret", ""),
    ] {
        assert_ne!(tried(&[in_file(here, &chart(expression)), live.clone()]).code, 0);
    }
    // Any object may hold what another placement has taken from a Secret.
    let looking = [in_file(here, &chart(&looked_up("ConfigMap", "public"))), live];
    assert!(!tried(&looking).says("lookup saw nothing").text.contains("anyone-may-see"));
    diff(&looking).says("anyone-may-see").says("lookup saw no Secret");
}

#[test]
fn naming_an_object_of_another_placement_does_not_show_it() {
    let here = "diff-neighbour";
    member().create_namespace(here);
    hub().apply(&secret("default", here, PASSWORD));
    let manifests = [config_map(here, "settings", "$(cluster.values.password)")];
    let from = [source("Secret", "default", here)];
    deliver(&on_member(here, json!({"manifests": manifests, "substitute": true, "clusterValuesFrom": from})));
    let naming =
        |value: &str| tried(&[on_member("diff-nosy", json!({"manifests": [config_map(here, "settings", value)]}))]);
    let differing = naming("1");
    assert!(differing.is(2, &["Refuse ConfigMap/settings"]).says("Conflict").of("settings")["fields"].is_null());
    naming(PASSWORD).is(1, &["TakeOver ConfigMap/settings"]).says("not compared");
}

#[test]
fn naming_an_object_on_the_member_shows_no_more_than_a_query_could() {
    let here = "diff-foreign";
    member().create_namespace(here);
    member().apply(&secret(here, "private", PASSWORD));
    member().apply(&config_map(here, "public", "anyone-may-see"));
    let role = |note: &str| json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "unseen", "namespace": here, "annotations": {"note": note}}});
    member().apply(&role(PASSWORD));
    let guess = |password: &str, takeover: &str| {
        let manifests = [secret(here, "private", password), role(password), config_map(here, "public", "1")];
        [on_member(here, json!({"manifests": manifests, "policy": {"takeover": takeover}}))]
    };
    let wrong = tried(&guess("wrong", "IfUnowned"));
    wrong
        .is(1, &["TakeOver ConfigMap/public", "TakeOver Role/unseen", "TakeOver Secret/private"])
        .says("anyone-may-see")
        .says("not compared");
    assert_eq!(tried(&guess(PASSWORD, "IfUnowned")).text, wrong.text);
    assert_eq!(tried(&guess(PASSWORD, "IfNoDiff")).text, tried(&guess("wrong", "IfNoDiff")).text);
    let trusted = diff(&guess("wrong", "IfUnowned"));
    assert_eq!(
        trusted.of("private")["fields"],
        json!([{"path": "/data/password", "live": "(hidden)", "wanted": "(hidden)"}])
    );
}
