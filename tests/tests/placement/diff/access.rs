//! What `pennant:diff-user` cannot do on the hub, and cannot have the hub do.

use pennant_testbed::{ApiError, ChartRepository, Guard, PackedChart};
use serde_json::{Value, json};

use super::*;

#[track_caller]
fn forbidden<T: std::fmt::Debug>(answer: Result<T, ApiError>) {
    assert_eq!(answer.unwrap_err().code, 403);
}

fn request(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "pennant.dev/v1alpha1", "kind": "PlacementDiff", "metadata": {"name": name, "namespace": "pennant-fleet"}, "spec": spec})
}

#[test]
fn it_cannot_deploy_read_the_hub_or_find_anothers_diff() {
    forbidden(CI.try_create(&placement("diff-ci", for_group("none", "1", json!({})))));
    for resource in ["placementdiffs", "secrets", "configmaps"] {
        forbidden(CI.try_list(resource, "pennant-fleet", ""));
    }
    forbidden(CI.request("GET", &format!("{}?watch=true", hub().path("placementdiff", "pennant-fleet", "")), None));
    for resource in ["memberdiffs", "works", "crp", "creg"] {
        forbidden(CI.try_list(resource, "", ""));
    }
    CI.create(&request("diff-own", json!({"placement": "diff-ci"})));
    forbidden(CI.try_patch("placementdiff", "pennant-fleet", "diff-own", &json!({"spec": {"trusted": true}})));
    forbidden(CI.try_patch("placementdiff", "pennant-fleet", "diff-own/status", &json!({"status": {}})));
    let mut lasting = request("diff-lasting", json!({}));
    lasting["metadata"]["finalizers"] = json!(["example.com/stay"]);
    forbidden(CI.try_create(&lasting));

    let nobody = run_as(&hub().as_user("nobody", &[]), &[on_member("diff-ci", json!({}))], &[]);
    assert!(nobody.code == 2 && nobody.stderr.contains("pennant:diff-user"), "{nobody}");
}

#[test]
fn only_those_who_may_write_that_placement_are_trusted() {
    let trusted =
        |placement: &str| request(&format!("trusted-{placement}"), json!({"placement": placement, "trusted": true}));
    forbidden(CI.try_create(&trusted("diff-theirs")));
    for command in [
        "create clusterrole diff-owner --verb=patch --resource=clusterresourceplacements --resource-name=diff-theirs",
        "create clusterrolebinding diff-owner --clusterrole=diff-owner --user=owner",
        "-n pennant-fleet create rolebinding diff-owner --clusterrole=pennant:diff-user --user=owner",
    ] {
        hub().kubectl(command.split(' ')).ok();
    }
    let owner = hub().as_user("owner", &[]);
    eventually("the bindings count", || owner.try_create(&trusted("diff-theirs")));
    forbidden(owner.try_create(&trusted("diff-others")));
}

#[test]
fn it_cannot_name_a_source_that_the_live_placement_does_not_read_in_that_way() {
    let here = "diff-sources";
    hub().create_namespace(here);
    hub().apply(&secret(here, "private", "s3cret-of-the-hub"));
    let private = source("Secret", here, "private");
    let mut as_value = private.clone();
    (as_value["key"], as_value["targetPath"]) = (json!("password"), json!("k"));
    let chart = super::charts::in_file(here, &PackedChart::new(here, &[]));
    let packed = json!({"from": source("ConfigMap", "default", here)});
    // The live placement reads that Secret, though in none of these ways.
    let mut per_cluster = private.clone();
    per_cluster["optional"] = json!(true);
    let live = on_member(here, json!({"clusterValuesFrom": [per_cluster]}));
    deliver(&live);
    for (fields, place) in [
        (json!({"resourceSelectors": [private]}), "resourceSelectors[0]"),
        (json!({"resourceSelectors": namespace_selector(here)}), "resourceSelectors[0]"),
        (json!({"manifestsFrom": [private]}), "manifestsFrom[0]"),
        (json!({"manifestsFrom": [source("ConfigMap", here, "kube-root-ca.crt")]}), "manifestsFrom[0]"),
        (json!({"clusterValuesFrom": [source("Secret", here, "pri$(cluster.name)")]}), "clusterValuesFrom[0]"),
        (json!({"charts": [{"name": "a", "source": {"from": private}}]}), "charts[0].source.from"),
        (json!({"charts": [{"name": "a", "source": packed, "valuesFrom": [as_value]}]}), "charts[0].valuesFrom[0]"),
    ] {
        for placement in [edited(&live, fields.clone()), on_member("diff-unborn", fields)] {
            let refused = diff_as(&CI, &[chart.clone(), placement]);
            refused.is(2, &[]).says("Forbidden").says(&format!("spec.{place}:"));
        }
    }

    // A source in the files is read from there, and the hub's of that name is not looked at.
    let mut own = secret(here, "private", "");
    own["stringData"] = json!({"web.json": config_map("default", here, "1").to_string()});
    diff_as(&CI, &[own, on_member("diff-unborn", json!({"manifestsFrom": [private]}))])
        .is(1, &["Create ConfigMap/diff-sources"]);
    CI.create(&request(here, json!({"placement": here, "objects": [chart]})));
    CI.wait_reason("placementdiff", "pennant-fleet", here, "Stalled", "Forbidden");
}

#[test]
fn it_cannot_send_a_login_or_a_request_to_another_repository() {
    let here = "diff-login";
    let [own, other] = [Guard::Locked, Guard::Open].map(ChartRepository::start);
    let template = r#"{apiVersion: v1, kind: ConfigMap, metadata: {name: diff-login}, data: {k: "{{ .Values.k }}"}}"#;
    own.publish(
        "web-1.0.0.tgz",
        &std::fs::read(PackedChart::new("web", &[("templates/map.yaml", template)]).path).unwrap(),
    );
    let mut login = secret("default", here, "");
    login["stringData"] = json!(own.login);
    hub().apply(&login);
    let with = |source: &Value, k: &str| {
        on_member(here, json!({"charts": [{"name": here, "source": source, "values": {"k": k}}]}))
    };
    let secret_ref = json!({"namespace": "default", "name": here});
    let live = json!({"repo": own.url(), "chart": "web", "version": "1.0.0", "secretRef": secret_ref});
    deliver(&with(&live, "1"));

    let changed = |field: &str, value: Value| {
        let mut source = live.clone();
        source[field] = value;
        source
    };
    diff_as(&CI, &[with(&changed("version", json!("1.x")), "2")]).is(1, &["Update ConfigMap/diff-login"]);
    for source in [
        changed("repo", json!(other.url())),
        changed("chart", json!("private")),
        changed("plainHTTP", json!(true)),
        changed("secretRef", json!({"namespace": "default", "name": "other"})),
        json!({"url": format!("{}/web-1.0.0.tgz", other.url()), "secretRef": secret_ref}),
        json!({"repo": other.url(), "chart": "web", "version": "1.0.0"}),
    ] {
        diff_as(&CI, &[with(&source, "1")]).is(2, &[]).says("spec.charts[0].source:");
    }
    assert!(other.server.visits().is_empty());
}
