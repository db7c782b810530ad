//! Who sees what, with real hub users and the members' real RBAC.

use std::time::Duration;

use pennant_testbed::{consistently, eventually, holds};
use serde_json::{Value, json};

use crate::scene::*;

fn on_joined(mut spec: Value) -> Value {
    spec["clusterSelector"] = json!({"matchLabels": {"up": "yes"}});
    spec
}

#[test]
fn a_tenant_sees_its_own_namespace_and_nothing_else() {
    let shop = namespace("access-shop");
    let bank = namespace("access-bank");
    us().create(&config_map(shop, "mine", json!({})));
    us().create(&config_map(bank, "theirs", json!({})));
    let alice = query_user("alice", shop);
    let spec = on_joined(json!({"resources": [config_maps(json!({}))]}));
    for elsewhere in [bank, FLEET_NAMESPACE] {
        assert_eq!(alice.try_create(&manifest(elsewhere, "peek", spec.clone())).unwrap_err().code, 403);
    }
    assert_eq!(alice.try_list("memberqueries", "pennant-member-us", "").unwrap_err().code, 403);

    let query = Query::create(&alice, &manifest(shop, "mine", spec));
    assert_eq!(query.complete().names(), ["us mine"]);
    assert_eq!(alice.try_patch("mcq", shop, "mine/status", &json!({"status": {"results": []}})).unwrap_err().code, 403);
    for more in [
        json!({"namespaces": [bank]}),
        json!({"namespaces": ["*"]}),
        json!({"namespaces": null, "resources": [{"resource": "namespaces"}]}),
    ] {
        let answer = query.change(more).reason("Forbidden");
        assert_eq!((answer.is("Stalled"), &answer["results"]), ("True", &Value::Null));
    }

    // The command falls back to the namespace that it is asked about, and has the same limits there.
    assert_eq!(
        alice.pennant(["get", "cm", "-n", shop, "-l", "test", "--clusters=up", "-o", "name"]).ok(),
        "us/configmap/mine\n"
    );
    assert!(alice.pennant(["get", "cm", "-n", bank]).fails().contains("pennant:query-user"));
    assert!(alice.pennant(["get", "cm", "-n", shop, "-A"]).fails().contains("may see only access-shop"));
    assert!(alice.pennant(["get", "nodes", "-n", shop]).fails().contains("cluster-scoped"));
}

#[test]
fn a_namespace_s_annotation_limits_its_clusters_from_the_moment_it_is_set() {
    let shop = namespace("access-limited");
    [eu(), us()].iter().for_each(|cluster| drop(cluster.create(&config_map(shop, "a", json!({})))));
    let limit = |selector: &str| {
        FLEET.hub.patch(
            "namespace",
            "",
            shop,
            &json!({"metadata": {"annotations": {"pennant.dev/query-clusters": selector}}}),
        );
    };
    let query =
        Query::create(&query_user("bob", shop), &manifest(shop, "all", json!({"resources": [config_maps(json!({}))]})));
    query.until(|answer| answer.names() == ["eu a", "us a"]);

    limit("env=dev");
    assert_eq!(query.complete().names(), ["us a"]);
    FLEET.hub.wait_gone("memberquery", "pennant-member-eu", &query.uid);
    let answer = query.change(json!({"clusterSelector": {"matchLabels": {"env": "prod"}}})).reason("Forbidden");
    assert_eq!((answer.is("Stalled"), &answer["results"]), ("True", &Value::Null));
    limit("env in (dev, prod)");
    assert_eq!(query.complete().names(), ["eu a"]);
    limit("env is prod");
    assert!(query.reason("Forbidden").message("Stalled").contains("not a label selector"));
}

#[test]
fn secrets_are_refused_even_where_rbac_allows_them() {
    let shop = namespace("access-secrets");
    let account = "system:serviceaccount:pennant-agent:pennant-query";
    us().kubectl(["-n", shop, "create", "secret", "generic", "password", "--from-literal=key=hunter2"]).ok();
    us().kubectl(["-n", shop, "create", "rolebinding", "lax", "--clusterrole=cluster-admin", "--user", account]).ok();
    eventually("RBAC allows it", || FLEET.member("us").as_user(account, &[]).try_list("secrets", shop, ""));

    let query = ask(FLEET_NAMESPACE, "secrets", json!({"namespaces": [shop], "resources": [{"resource": "pods"}]}));
    for spelling in ["secrets", "Secret", "secrets.v1."] {
        let answer = query.change(json!({"resources": [{"resource": spelling, "optional": true}]})).reason("Forbidden");
        assert_eq!(
            (answer.problems(), &answer["results"]),
            (vec!["eu Forbidden".into(), "us Forbidden".into()], &Value::Null)
        );
    }
    assert!(FLEET.pennant(["get", "secrets", "-n", shop, "-o", "json"]).fails().contains("no query may read Secrets"));
}

#[test]
fn a_query_reads_as_pennant_query_and_never_sees_what_is_redacted() {
    let shop = namespace("access-redacted");
    let mut object = config_map(shop, "a", json!({}));
    object["metadata"]["annotations"] = json!({"vcluster.loft.sh/token-abc": "hunter2", "kept": "yes"});
    us().kubectl(["apply", "-f", "-"]).stdin(object.to_string()).ok();

    let mark = FLEET.member("us").audit_mark();
    let seen =
        json!([{"name": "seen", "expression": "[object.metadata.annotations, has(object.metadata.managedFields)]"}]);
    let allowed = ["nodes", "crds", "persistentvolumes", "storageclasses"]
        .map(|resource| json!({"resource": resource, "limit": 0}));
    let resources =
        [&[config_maps(json!({"columns": seen}))][..], &allowed, &[json!({"resource": "clusterroles"})]].concat();
    let query = ask(FLEET_NAMESPACE, "redacted", json!({"mode": "Once", "namespaces": [shop], "resources": resources}));
    let answer = query.with_problems(&["eu Forbidden", "us Forbidden"]);
    assert!(answer["problems"][1]["message"].as_str().unwrap().starts_with("clusterroles: pennant-query may not list"));
    assert_eq!(answer.result()["rows"][0]["cells"]["seen"], json!([{"kept": "yes"}, false]));

    let requests = FLEET.member("us").requests_since(mark);
    let reads: Vec<_> =
        requests.iter().filter(|request| request.is_by_pennant() && request.namespace == shop).collect();
    assert!(
        !reads.is_empty() && reads.iter().all(|read| read.acting_as.ends_with(":pennant-query") && !read.is_write()),
        "{reads:?}"
    );
}

#[test]
fn a_registration_s_query_rules_widen_that_member_alone() {
    let resources = json!([{"resource": "priorityclasses", "fieldSelector": "metadata.name=system-node-critical"}]);
    let answer = ask(FLEET_NAMESPACE, "rules", json!({"resources": resources})).with_problems(&["eu Forbidden"]);
    assert_eq!((answer.is("Ready"), answer.names()), ("True", vec!["us system-node-critical".into()]));
}

#[test]
fn rows_are_withdrawn_with_the_right_to_read_them() {
    let shop = namespace("access-revoked");
    install_crd(us(), "Ticket", "access.example", "v1", json!([]));
    allow_group(us(), "access.example");
    create_custom(us(), "access.example/v1", "Ticket", shop, "a", json!({}));
    let query = ask(shop, "tickets", json!({"resources": [{"resource": "tickets.access.example", "optional": true}]}));
    query.until(|answer| answer.names() == ["us a"]);
    us().delete("clusterrole", "", "query-access.example");
    assert_eq!(query.with_problems(&["us Forbidden"]).result()["rows"], json!([]));
}

#[test]
fn the_right_to_list_without_the_right_to_watch_never_passes_for_a_live_answer() {
    let shop = namespace("access-list-only");
    let account = "system:serviceaccount:pennant-agent:pennant-query";
    us().kubectl(["-n", shop, "create", "role", "list", "--verb=list", "--resource=roles"]).ok();
    us().kubectl(["-n", shop, "create", "rolebinding", "list", "--role=list", "--user", account]).ok();
    let spec = json!({"mode": "Once", "clusterSelector": {"matchLabels": {"env": "dev"}}, "resources": [{"resource": "roles"}]});
    let query = ask(shop, "roles", spec);
    assert_eq!(query.complete().names(), ["us list"]);
    query.change(json!({"mode": "Live"})).with_problems(&["us Forbidden"]);
    consistently(Duration::from_secs(7), "it stays forbidden", || {
        let problems = query.now().problems();
        holds(problems == ["us Forbidden"], format!("{problems:?}"))
    });
}
