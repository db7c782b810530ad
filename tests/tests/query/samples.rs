//! Each sample gives its right answer.

use pennant_testbed::{read, yaml};
use serde_json::{Value, json};

use crate::scene::*;

/// The sample as it is, but narrowed to what the test has made.
fn sample(name: &str, namespace: &str) -> Query {
    let mut manifest = yaml(&read(&format!("config/samples/query-{name}.yaml")));
    manifest["spec"]["clusterSelector"] = json!({"matchLabels": {"up": "yes"}});
    if manifest["spec"].get("namespaces").is_some() {
        manifest["spec"]["namespaces"] = json!([namespace]);
    }
    Query::create(&FLEET.hub, &manifest)
}

#[track_caller]
fn rows(name: &str, namespace: &str, pointers: &[&str]) -> Vec<String> {
    let answer = sample(name, namespace).complete();
    assert_eq!(answer.result()["firstError"], Value::Null);
    answer.rows(0, pointers)
}

#[test]
fn the_samples_on_pods() {
    let shop = namespace("samples-pods");
    let waiting = || json!({"waiting": {"reason": "CrashLoopBackOff"}});
    let ended =
        |reason: &str, time: &str| json!({"terminated": {"exitCode": 137, "reason": reason, "finishedAt": time}});
    let lately = in_minutes(-5);
    let long_ago = in_minutes(-90);
    let mut hungry = pod(shop, "hungry", "docker.io/library/nginx:1.27");
    hungry["spec"]["containers"][0]["resources"] = json!({"limits": {"memory": "64Mi"}});
    create_with_status(eu(), hungry, restarted(2, waiting(), ended("OOMKilled", &lately)));
    create_with_status(
        eu(),
        pod(shop, "cured", "nginx:1.25"),
        restarted(50, json!({"running": {}}), ended("OOMKilled", &long_ago)),
    );
    create_with_status(us(), pod(shop, "broken", "nginx:1.25"), restarted(11, waiting(), ended("Error", &lately)));
    create_with_status(us(), pod(shop, "stuck", "nginx:1.25"), json!({"startTime": in_minutes(-11)}));
    us().create(&pod(shop, "young", "nginx-exporter:1"));

    assert_eq!(
        rows("crash-looping-pods", shop, &["/cluster", "/name", "/cells/restarts"]),
        ["us broken 11", "eu hungry 2"]
    );
    assert_eq!(rows("pending-pods", shop, &["/cluster", "/name"]), ["us stuck"]);
    let killed = rows("oom-kills", shop, &["/name", "/cells/container", "/cells/limit", "/cells/killed"]);
    assert_eq!(killed, [format!("hungry main 64Mi {lately}")]);
    let running = rows("clusters-running-image", shop, &["/cluster", "/cells/image", "/count"]);
    assert_eq!(running, ["eu docker.io/library/nginx:1.27 1", "eu nginx:1.25 1", "us nginx:1.25 2"]);
}

#[test]
fn the_samples_on_nodes() {
    create_nodes();
    let allocatable = rows("allocatable-cpu", "", &["/cells/cluster", "/cells/cpu", "/cells/memory", "/count"]);
    assert_eq!(allocatable, ["us 16 64Gi 1", "eu 7500m 8704Mi 2"]);
    assert_eq!(
        rows("nodes-not-ready", "", &["/cluster", "/namespace", "/name", "/cells/status"]),
        ["us null us-a NotReady"]
    );
    assert_eq!(
        rows("kubelet-versions", "", &["/cells/version", "/count", "/clusters"]),
        ["v1.34.3 2 2", "v1.33.1 1 1"]
    );
}

#[test]
fn the_sample_on_events() {
    let shop = namespace("samples-events");
    for (cluster, name, type_, reason, count, year) in [
        (eu(), "a", "Warning", "BackOff", 2, 2021),
        (us(), "b", "Warning", "BackOff", 3, 2022),
        (us(), "c", "Warning", "Unhealthy", 9, 2020),
        (us(), "d", "Normal", "Pulled", 99, 2020),
    ] {
        cluster.create(&json!({
            "apiVersion": "v1", "kind": "Event", "metadata": {"namespace": shop, "name": name}, "involvedObject": {"namespace": shop},
            "type": type_, "reason": reason, "count": count, "lastTimestamp": format!("{year}-01-01T00:00:00Z"),
        }));
    }
    let reasons = rows("warning-events", shop, &["/cells/reason", "/cells/occurrences", "/cells/latest", "/clusters"]);
    assert_eq!(reasons, ["Unhealthy 9 2020-01-01T00:00:00Z 1", "BackOff 5 2022-01-01T00:00:00Z 2"]);
}

#[test]
fn the_gate_on_deployments() {
    let shop = namespace("samples-gate");
    eu().create(&deployment(shop, "idle", 0));
    us().create(&deployment(shop, "web", 2));
    let gate = sample("deployments-available", shop);
    let answer = gate.until(|answer| answer.is("Satisfied") == "False" && answer.names() == ["us web"]);
    assert_eq!(answer.is("Ready"), "False");
    us().patch("deployment", shop, "web", &json!({"spec": {"replicas": 0}}));
    FLEET
        .hub
        .kubectl([
            "-n",
            FLEET_NAMESPACE,
            "wait",
            "mcq/deployments-available",
            "--for=condition=Satisfied",
            "--timeout=2m",
        ])
        .ok();
}

#[test]
fn the_sample_on_certificates() {
    let shop = namespace("samples-certificates");
    install_crd(us(), "Certificate", "cert-manager.io", "v1", json!([]));
    allow_group(us(), "cert-manager.io");
    let day = 24 * 60;
    for (name, expires) in
        [("soon", Some(13 * day)), ("expired", Some(-day)), ("fine", Some(15 * day)), ("unissued", None)]
    {
        let mut fields = json!({"spec": {"secretName": format!("{name}-tls")}});
        expires.into_iter().for_each(|minutes| fields["status"] = json!({"notAfter": in_minutes(minutes)}));
        create_custom(us(), "cert-manager.io/v1", "Certificate", shop, name, fields);
    }
    assert_eq!(rows("expiring-certificates", shop, &["/cluster", "/cells/secret"]), ["us expired-tls", "us soon-tls"]);
}
