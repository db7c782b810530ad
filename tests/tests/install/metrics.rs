//! The metrics that the operators really serve, against the manual and the alert rules.

use std::collections::BTreeSet;

use pennant_testbed::*;
use serde_json::json;

use crate::{DNS, FLEET, MEMBER, charts::render, gitops::web_placement};

fn scrape(operator: &Operator) -> String {
    eventually("it serves metrics", || operator.http("/metrics")).1
}

/// The metrics that a text mentions, with a histogram's series as one.
fn names(text: &str) -> BTreeSet<&str> {
    let words =
        text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| word.starts_with("pennant_"));
    words
        .map(|word| {
            ["_bucket", "_sum", "_count", "_total"].iter().find_map(|end| word.strip_suffix(end)).unwrap_or(word)
        })
        .collect()
}

fn value(metrics: &str, series: &str) -> f64 {
    metrics.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok()).unwrap_or_default()
}

#[test]
fn the_documented_metrics_are_served_and_follow_the_fleet() {
    let (hub, agent) = (&FLEET.hub, &FLEET.member(MEMBER).agent);
    hub.apply(&web_placement("measured", "web:1"));
    hub.apply(&registration("measured", &[]));
    hub.apply(&crate::gitops::unsatisfied_query("measured"));
    hub.wait_condition("crp", "", "measured", "Ready");
    hub.kubectl("-n measured set image deploy/web web=web:2".split(' ')).ok();
    for (operator, series) in [
        (&FLEET.operator, "pennant_leader"),
        (&FLEET.operator, "pennant_members_connected"),
        (&FLEET.operator, "pennant_members_disconnected"),
        (&FLEET.operator, "pennant_query_clusters{state=\"Answered\"}"),
        (agent, "pennant_work_delivery_seconds_count"),
        (agent, "pennant_work_drift_repairs_total"),
    ] {
        eventually(&format!("{series} is above zero"), || {
            let metrics = scrape(operator);
            holds(value(&metrics, series) > 0.0, metrics)
        });
    }

    let served = [&FLEET.operator, agent, &DNS].map(scrape).concat();
    assert!(!served.contains("measured") && !served.contains(MEMBER), "a label holds an object's name:\n{served}");
    let manual = read("docs/reference/metrics.md");
    let mut documented = names(&manual);
    // The area `gateway` looks for those.
    documented.retain(|name| !name.starts_with("pennant_gateway_"));
    assert_eq!(documented, names(&served));
    for role in [Role::Hub, Role::Agent, Role::Dns] {
        let alerts = read(&format!("helm/{}/alerts.yaml", role.name()));
        assert!(names(&alerts).is_subset(&names(&served)), "{alerts}");
    }
}

#[test]
fn alerts_are_installed_and_documented() {
    let manual = read("docs/operations.md");
    for role in [Role::Hub, Role::Agent, Role::Dns] {
        let objects = render(role, &json!({"prometheusRule": {"enabled": true}, "crds": {"install": false}}));
        let rule = objects.iter().find(|object| object["kind"] == "PrometheusRule").unwrap();
        assert_eq!(rule["spec"], yaml(&read(&format!("helm/{}/alerts.yaml", role.name()))));
        for alert in rule["spec"]["groups"][0]["rules"].as_array().unwrap() {
            assert!(manual.contains(alert["alert"].as_str().unwrap()), "{alert}");
        }
    }
}

#[test]
fn alerts_fire_only_when_something_is_wrong() {
    match find_tool("promtool") {
        Some(promtool) => drop(Cmd::new(promtool).args(["test", "rules", "tests/tests/install/alerts.test.yaml"]).ok()),
        None => skip("the alert rules need promtool, which is not installed"),
    }
}

#[test]
fn a_line_logged_in_a_reconcile_names_its_kind_and_object() {
    let logs = FLEET.operator.logs();
    let lines = logs.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    let spans: Vec<_> = lines.map(|line| line["span"].clone()).collect();
    let expected =
        json!({"name": "reconcile", "controller": "registration", "kind": "ClusterRegistration", "object": MEMBER});
    assert!(spans.contains(&expected), "{logs}");
}
