use serde_json::json;

use super::*;

#[test]
fn each_kind_is_judged_by_its_own_status() {
    let is = |type_: &str, status: &str| json!({"conditions": [{"type": type_, "status": status}]});
    let rolled = |total| {
        json!({"observedGeneration": 2, "replicas": total, "updatedReplicas": 1, "availableReplicas": 1, "readyReplicas": 1,
            "conditions": [{"type": "Available", "status": "True"}]})
    };
    for (api_version, kind, status, expected) in [
        ("v1", "ConfigMap", Value::Null, "Healthy"),
        ("apps/v1", "Deployment", rolled(1), "Healthy"),
        ("apps/v1", "Deployment", rolled(2), "Progressing"),
        ("apps/v1", "DaemonSet", json!({"desiredNumberScheduled": 0}), "Progressing"),
        ("apps/v1", "StatefulSet", rolled(1), "Healthy"),
        ("batch/v1", "Job", json!({"active": 1}), "Progressing"),
        ("batch/v1", "Job", is("Complete", "True"), "Healthy"),
        ("batch/v1", "Job", is("Failed", "True"), "Failed"),
        ("v1", "Pod", json!({"phase": "Failed"}), "Failed"),
        ("x.io/v1", "A", json!({"observedGeneration": 1}), "Progressing"),
        ("x.io/v1", "A", is("Ready", "False"), "Progressing"),
        ("x.io/v1", "A", is("Stalled", "True"), "Failed"),
        ("x.io/v1", "A", json!("nonsense"), "Healthy"),
    ] {
        let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"generation": 2}, "status": status});
        assert!(format!("{:?}", health(&object)).starts_with(expected), "{object}: {:?}", health(&object));
    }
}

fn is_healthy(api_version: &str, kind: &str, spec: Value, mut status: Value) -> bool {
    status["observedGeneration"] = json!(2);
    let metadata = json!({"generation": 2});
    health(&json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec, "status": status}))
        == Healthy
}

fn with_condition(type_: &str, status: &str) -> Value {
    json!({"conditions": [{"type": type_, "status": status}]})
}

#[test]
fn what_the_spec_holds_back_is_not_waited_for() {
    let one_old_pod = || json!({"replicas": 1, "readyReplicas": 1, "availableReplicas": 1});
    let partitioned = json!({"updateStrategy": {"rollingUpdate": {"partition": 1}}});
    for (api_version, kind, spec, status) in [
        ("apps/v1", "Deployment", json!({"paused": true}), one_old_pod()),
        ("apps/v1", "Deployment", json!({"paused": true}), json!({})),
        ("apps/v1", "StatefulSet", partitioned, one_old_pod()),
        ("batch/v1", "Job", json!({"suspend": true}), json!({})),
        ("batch/v1", "Job", json!({"parallelism": 0}), json!({})),
        ("v1", "Pod", json!({"schedulingGates": [{"name": "a"}]}), json!({"phase": "Pending"})),
        ("x.io/v1", "A", json!({"suspend": true}), with_condition("Reconciling", "True")),
        ("x.io/v1", "A", json!({"paused": true}), with_condition("Ready", "Unknown")),
    ] {
        assert!(is_healthy(api_version, kind, spec.clone(), status), "{kind} {spec}");
    }
}

#[test]
fn what_says_that_it_does_not_serve_is_not_healthy() {
    let on_delete = || json!({"updateStrategy": {"type": "OnDelete"}});
    let failed_port = json!({"loadBalancer": {"ingress": [{"ports": [{"error": "example.com/NoSuchProtocol"}]}]}});
    for (api_version, kind, spec, status) in [
        ("apps/v1", "Deployment", json!({"paused": true}), json!({"replicas": 1})),
        ("apps/v1", "StatefulSet", on_delete(), json!({"replicas": 1})),
        ("apps/v1", "DaemonSet", on_delete(), json!({"desiredNumberScheduled": 1, "currentNumberScheduled": 1})),
        ("v1", "ReplicationController", json!({}), json!({"replicas": 1})),
        ("v1", "PersistentVolume", json!({}), json!({"phase": "Failed"})),
        ("v1", "Service", json!({}), failed_port),
        ("apiregistration.k8s.io/v1", "APIService", json!({}), json!({})),
        ("x.io/v1", "A", json!({}), with_condition("Available", "False")),
        ("x.io/v1", "A", json!({"suspend": true}), with_condition("Ready", "False")),
        ("gateway.networking.k8s.io/v1", "Gateway", json!({}), with_condition("Programmed", "Unknown")),
        (
            "gateway.networking.k8s.io/v1",
            "HTTPRoute",
            json!({}),
            json!({"parents": [with_condition("Accepted", "False")]}),
        ),
    ] {
        assert!(!is_healthy(api_version, kind, spec, status.clone()), "{kind} {status}");
    }
}
