//! What the hub produces for a registration, and what the schema refuses.

use chrono::{DateTime, TimeDelta, Utc};
use pennant_testbed::{documents, read, registration, secret_text, yaml};
use serde_json::{Value, json};

use crate::{SHARED, assert_says, change, join_kubeconfig, namespace, token_of, wait_reason, with_spec};

#[test]
fn a_registration_gets_a_join_secret_and_an_agent_yaml_for_git() {
    let hub = &SHARED.hub;
    hub.apply_yaml(&read("config/samples/registration.yaml"));
    assert_says(&wait_reason(hub, "eu-1", "Ready", "AwaitingAgent"), "pennant-member-eu-1/join");
    let registration = hub.get("creg", "", "eu-1");
    let status = &registration["status"];
    assert_eq!((&status["namespace"], &status["hubServer"]), (&json!("pennant-member-eu-1"), &json!(hub.server())));
    let [created, expires] = [&registration["metadata"]["creationTimestamp"], &status["join"]["expiresAt"]]
        .map(|time| time.as_str().unwrap().parse::<DateTime<Utc>>().unwrap());
    assert!((TimeDelta::hours(24)..TimeDelta::hours(25)).contains(&(expires - created)));

    let secret = hub.get("secret", "pennant-member-eu-1", status["join"]["secretName"].as_str().unwrap());
    let kubeconfig = secret_text(&secret, "kubeconfig");
    let mut objects = documents(&secret_text(&secret, "agent.yaml"));
    assert_eq!((&objects[0]["kind"], &objects[objects.len() - 1]["kind"]), (&json!("Namespace"), &json!("Deployment")));
    let hub_join = objects.remove(objects.iter().position(|object| object["kind"] == "Secret").unwrap());
    assert_eq!(
        (&hub_join["metadata"]["name"], secret_text(&hub_join, "kubeconfig")),
        (&json!("hub-join"), kubeconfig.clone())
    );
    let for_git = hub.get("configmap", "pennant-member-eu-1", "agent");
    assert_eq!(documents(for_git["data"]["agent.yaml"].as_str().unwrap()), objects);

    assert_says(&kubeconfig, "token: ey");
    let public = format!("{registration}{for_git}{}{}", Value::from(hub.list("events", "")), SHARED.operator.logs());
    assert!(!public.contains(token_of(&yaml(&kubeconfig))));
}

#[test]
fn text_that_yaml_would_read_as_something_else_stays_text() {
    let hub = &SHARED.hub;
    let odd = ["no", "y", "On", "null", "123", "0o17", "017", "0x1f", "1e3", "1_000", "0b11", "1.5", "2001-01-01"];
    let selector: Value = odd.iter().map(|text| (*text, *text)).collect();
    hub.apply(&with_spec("123", json!({"agent": {"nodeSelector": selector, "image": "12:30", "workRole": "~"}})));
    let as_kubectl_reads =
        hub.kubectl(["label", "--local", "-f", "-", "a=b", "-o", "json"]).stdin(SHARED.agent_yaml("123")).ok();
    let objects: Vec<Value> = serde_json::Deserializer::from_str(&as_kubectl_reads).into_iter().flatten().collect();
    let pod = &objects[objects.len() - 1]["spec"]["template"]["spec"];
    assert_eq!((&pod["nodeSelector"], &pod["containers"][0]["image"]), (&selector, &json!("12:30")));
    assert!(objects.iter().any(|object| object["roleRef"]["name"] == "~"));
}

#[test]
fn the_schema_refuses_mistakes_in_words_that_name_the_fix() {
    let hub = &SHARED.hub;
    for (mistake, words) in [
        (registration(&"a".repeat(49), &[]), "up to 48 characters"),
        (registration("eu.1", &[]), "no dots"),
        (with_spec("refused", json!({"joinTTL": "9m"})), "at least 10m"),
        (with_spec("refused", json!({"credentialTTL": "30d"})), "a day is 24h"),
        (with_spec("refused", json!({"credentialType": "Forever"})), "\"Rotating\", \"Static\""),
        (with_spec("refused", json!({"agent": {"replicas": 0}})), "greater than or equal to 1"),
        (with_spec("refused", json!({"agent": {"resources": {"limits": {"memory": "1GB"}}}})), "limits.memory"),
    ] {
        assert_says(&hub.try_create(&mistake).unwrap_err().message, words);
    }
}

#[test]
fn the_longest_name_is_issued() {
    let hub = &SHARED.hub;
    let longest = "a".repeat(48);
    hub.create(&registration(&longest, &[]));
    hub.wait_condition("creg", "", &longest, "Issued");
}

#[test]
fn what_is_deleted_or_edited_on_the_hub_comes_back_with_the_same_token() {
    let hub = &SHARED.hub;
    let here = namespace("mended");
    hub.apply(&registration("mended", &[]));
    let kubeconfig = join_kubeconfig(hub, "mended");
    for (resource, name) in
        [("role", "agent"), ("rolebinding", "join"), ("lease", "pennant-join"), ("configmap", "agent")]
    {
        let uid = hub.get(resource, &here, name)["metadata"]["uid"].take();
        hub.delete(resource, &here, name);
        hub.wait_for(resource, &here, name, |object| object["metadata"]["uid"] != uid);
    }
    let rules = hub.get("role", &here, "join")["rules"].take();
    let data = hub.get("configmap", &here, "agent")["data"].take();
    hub.patch("role", &here, "join", &json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}));
    hub.patch("configmap", &here, "agent", &json!({"data": {"agent.yaml": "edited"}}));
    hub.wait_for("role", &here, "join", |role| role["rules"] == rules);
    hub.wait_for("configmap", &here, "agent", |config_map| config_map["data"] == data);

    change(hub, "mended", json!({"agent": {"image": "other:2"}}));
    assert_eq!(join_kubeconfig(hub, "mended"), kubeconfig);
    assert_says(&SHARED.agent_yaml("mended"), "other:2");
}

#[test]
fn settings_that_a_member_would_refuse_issue_nothing() {
    let hub = &SHARED.hub;
    for (agent, words) in [
        (json!({"nodeSelector": {"disk type": "ssd"}}), "spec.agent.nodeSelector"),
        (json!({"tolerations": [{"value": "a"}]}), "needs the operator Exists"),
    ] {
        hub.apply(&with_spec("unschedulable", json!({"agent": agent})));
        assert_says(&wait_reason(hub, "unschedulable", "Stalled", "InvalidSpec"), words);
        assert_eq!(hub.find("namespace", "", &namespace("unschedulable")), None);
    }
    hub.delete("creg", "", "unschedulable");
    hub.wait_gone("creg", "", "unschedulable");
}

#[test]
fn the_edge_sample_gives_works_no_rights() {
    SHARED.hub.apply_yaml(&read("config/samples/registration-edge.yaml"));
    let objects = documents(&SHARED.agent_yaml("shop-17"));
    let bound: Vec<_> = objects.iter().filter_map(|object| object["subjects"][0]["name"].as_str()).collect();
    assert!(bound.contains(&"pennant-query") && !bound.contains(&"pennant-work"), "{bound:?}");
}
