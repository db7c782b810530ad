//! `substitute`, `clusterValuesFrom` and `exclude`: what makes one cluster's content its own.

use pennant_testbed::secret_text;
use serde_json::{Value, json};

use crate::scene::*;

fn secret(namespace: &str, name: &str, password: &str) -> Value {
    let metadata = json!({"namespace": namespace, "name": name});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"password": password}})
}

fn from(kind: &str, namespace: &str, name: &str, optional: bool) -> Value {
    json!({"kind": kind, "namespace": namespace, "name": name, "optional": optional})
}

#[test]
fn references_in_manifests_are_replaced_on_request_and_a_secret_reaches_the_member() {
    hub().create_namespace("templated");
    hub().create(&secret("templated", "db-eu-1", "hunter2"));
    let text = "$(cluster.labels.region) $(cluster.values.replicas:-1) $(cluster.values.tier:-free) $(HOME)";
    let manifests = [
        namespace("templated"),
        config_map("templated", "settings", text),
        secret("templated", "db", "$(cluster.values.password)"),
    ];
    let placed = place("templated", json!({"clusterSelector": only_member(), "manifests": manifests}));
    placed.ready();
    let settings = || member().get("cm", "templated", "settings")["data"]["k"].take();
    assert_eq!(settings(), text);

    placed.change(json!({"substitute": true}));
    placed.says("OverrideFailed", "Secret templated/db: ClusterRegistration eu-1 has no \"password\"");
    assert_eq!(settings(), text);
    placed.change(json!({"clusterValuesFrom": [from("Secret", "templated", "db-$(cluster.name)", false)]}));
    placed.ready();
    assert_eq!(settings(), "eu 2 free $(HOME)");
    assert_eq!(secret_text(&member().get("secret", "templated", "db"), "password"), "hunter2");
}

#[test]
fn a_site_s_secret_reaches_only_its_work_and_a_missing_one_stops_only_that_site() {
    group("sites", 3);
    hub().create_namespace("sites");
    hub().create(&secret("sites", "db-sites-1", "password-1"));
    hub().create(&secret("sites", "db-sites-2", "password-2"));
    hub().create(&config_map("sites", "sites-2", "tuned"));
    let mut spec =
        for_group("sites", "$(cluster.values.password) $(cluster.values.k:-usual)", json!({"maxUnavailable": 1}));
    spec["substitute"] = json!(true);
    spec["clusterValuesFrom"] = json!([
        from("Secret", "sites", "db-$(cluster.name)", false),
        from("ConfigMap", "sites", "$(cluster.name)", true)
    ]);
    let placed = place("sites", spec);
    let before = placed.says("SourceMissing", "Secret sites/db-sites-0 does not exist on the hub");
    placed.has_problems(&[("sites-0", "SourceMissing")]);
    let given = |work: &Value| {
        let workload = &work["spec"]["workload"];
        json!([workload["manifests"][0]["data"]["k"], workload["hidden"]])
    };
    assert_eq!(given(&placed.work("sites-1")), json!(["password-1 usual", ["password-1"]]));
    let untouched = placed.work("sites-2");
    assert_eq!(given(&untouched), json!(["password-2 tuned", ["password-2"]]));
    assert!(!untouched.to_string().contains("password-1"));

    hub().create(&secret("sites", "db-sites-0", "password-0"));
    hub().apply(&secret("sites", "db-sites-1", "rotated"));
    placed.at("sites-1").wait(|work| given(work) == json!(["rotated usual", ["rotated"]]));
    placed.wait_for_works(3);
    let after = placed.ready();
    assert_eq!(revision(&after), revision(&before));
    assert_eq!(placed.work("sites-2")["metadata"]["resourceVersion"], untouched["metadata"]["resourceVersion"]);
    assert_eq!(SIMULATED.history("sites").most_unavailable(), 1);

    hub().delete("secret", "sites", "db-sites-1");
    let stopped = placed.has_problems(&[("sites-1", "SourceMissing")]);
    assert_eq!(given(&placed.work("sites-1"))[0], "rotated usual");
    assert!(!stopped.to_string().contains("rotated"));
}

#[test]
fn an_exclusion_leaves_objects_on_the_hub_and_spells_their_loss_out() {
    group("sifted", 1);
    hub().create_namespace("sifted");
    hub().create(&secret("sifted", "kept", "hunter2"));
    for name in ["kept", "named", "a", "b", "c"] {
        let mut object = config_map("sifted", name, "1");
        if name.len() == 1 {
            object["metadata"]["labels"] = json!({"app.kubernetes.io/managed-by": "Helm"});
        }
        hub().create(&object);
    }
    let mut selectors = namespace_selector("sifted");
    let placed =
        place("sifted", json!({"clusterSelector": labelled("group", "sifted"), "resourceSelectors": selectors}));
    placed.at("sifted-0").wait(|work| contents(work).len() == 7);

    let by_helm = labelled("app.kubernetes.io/managed-by", "Helm");
    selectors[0]["exclude"] =
        json!([{"kind": "Secret"}, {"kind": "ConfigMap", "name": "named"}, {"labelSelector": by_helm}]);
    let one_of_them = json!({"group": "", "kind": "ConfigMap", "namespace": "sifted", "name": "a"});
    placed.change(json!({"resourceSelectors": [selectors[0], one_of_them]}));
    placed.ready();
    assert_eq!(contents(&placed.work("sifted-0")), ["ConfigMap/a", "ConfigMap/kept", "Namespace/sifted"]);
}
