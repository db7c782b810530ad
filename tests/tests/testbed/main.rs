//! The testbed itself: the other tests prove nothing if it lies.

mod deaths;
mod lanes;
mod tally;

use std::{fs, net::IpAddr, panic, path::Path, sync::LazyLock};

use pennant_testbed::*;
use serde_json::{Value, json};

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| Cluster::with("shared").kubelet().start());

fn config_map(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": value}})
}

#[test]
fn the_stand_in_runs_fails_and_removes_pods() {
    CLUSTER.create_namespace("pods");
    let kubectl = |line: &str| CLUSTER.kubectl(line.split(' ')).args(["-n", "pods"]).ok();
    kubectl("create deployment web --image=web --replicas=2");
    kubectl("create job once --image=task");
    kubectl("run bad --image=app:broken --restart=Never");
    CLUSTER.wait_for("deploy", "pods", "web", |web| web["status"]["availableReplicas"] == 2);
    CLUSTER.wait_condition("jobs.batch", "pods", "once", "Complete");
    CLUSTER.wait_for("po", "pods", "bad", |pod| pod["status"]["phase"] == "Failed");

    let pods = CLUSTER.list_labelled("Pod", "pods", "app in (web)");
    assert_ne!(pods[0]["status"]["podIP"], pods[1]["status"]["podIP"]);
    let name = pods[0]["metadata"]["name"].as_str().unwrap();
    CLUSTER.patch("pod", "pods", name, &json!({"metadata": {"annotations": {kubelet::STATE: "unready"}}}));
    CLUSTER.wait_condition("pod", "pods", name, "Ready=False");
    CLUSTER.delete("deploy", "pods", "web");
    CLUSTER.wait_gone("pod", "pods", name);
    CLUSTER.prove_collector("deployment");
}

#[test]
fn the_api_servers_call_to_a_service_stays_on_loopback() {
    CLUSTER.create_namespace("dialled");
    let port = free_port();
    let service = CLUSTER.create(&json!({
        "apiVersion": "v1", "kind": "Service", "metadata": {"name": "webhook", "namespace": "dialled"},
        "spec": {"ports": [{"port": port}]},
    }));
    let address: IpAddr = service["spec"]["clusterIP"].as_str().unwrap().parse().unwrap();
    assert!(address.is_loopback(), "{address}");

    CLUSTER.create(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "dialled"},
        "webhooks": [{
            "name": "dialled.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"service": {"namespace": "dialled", "name": "webhook", "port": port}},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "dialled"}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"], "operations": ["CREATE"]}],
        }],
    }));
    eventually("the call is refused", || {
        let probe = CLUSTER.kubectl("-n dialled create secret generic probe --dry-run=server".split(' ')).run();
        holds(probe.stderr.contains(&format!("{address}:{port}: connect: connection refused")), probe)
    });
}

#[test]
fn other_identities_have_their_own_rights_and_are_audited() {
    CLUSTER.create_namespace("pennant-test");
    let mark = CLUSTER.audit_mark();
    let refused = CLUSTER.as_account("pennant-test", "default").try_apply(&config_map("a", "b")).unwrap_err();
    assert_eq!(refused.code, 403);
    assert!(CLUSTER.as_user("ann", &[]).kubectl(["get", "pods"]).fails().contains("User \"ann\" cannot list"));
    let write = eventually("it is logged", || CLUSTER.pennant_writes_since(mark).pop().ok_or("no write"));
    assert_eq!((&*write.resource, &*write.name, write.code), ("configmaps", "a", 403));
}

#[test]
fn a_cluster_goes_back_to_a_snapshot_and_to_nothing() {
    let cluster = Cluster::with("rewound").without_controllers().start();
    let before = cluster.apply(&config_map("a", "old"));
    let snapshot = cluster.snapshot();
    cluster.apply(&config_map("a", "new"));
    cluster.restore(&snapshot);
    assert_eq!(cluster.get("cm", "default", "a"), before);
    cluster.wipe();
    assert_eq!(cluster.find("cm", "default", "a"), None);
}

#[test]
fn a_status_that_kstatus_would_misread_fails_the_test() {
    let check = |conditions: &[(&str, i64)]| {
        let condition = |(type_, generation): &(&str, i64)| json!({"type": type_, "status": "True", "reason": "Fine", "message": "m", "observedGeneration": generation});
        let status =
            json!({"observedGeneration": 2, "conditions": conditions.iter().map(condition).collect::<Value>()});
        let object = json!({"kind": "DNSBridge", "metadata": {"generation": 2}, "status": status});
        panic::catch_unwind(|| status_rules::check(&object)).is_ok()
    };
    assert!(check(&[("Ready", 2)]));
    assert!(!check(&[]));
    assert!(!check(&[("Ready", 1)]));
    assert!(!check(&[("Ready", 2), ("Stalled", 2)]));
}

/// Runs itself as the process that dies.
#[test]
fn a_killed_run_leaves_no_process_and_no_file() {
    const NAME: &str = "a_killed_run_leaves_no_process_and_no_file";
    if let Ok(report) = std::env::var("REPORT") {
        let child = Cmd::new("sleep").args(["1000"]).spawn("child");
        child.pause();
        fs::write(report, json!([child.pid().to_string(), scratch("files")]).to_string()).unwrap();
        loop {
            std::thread::park();
        }
    }
    let report = scratch_file("report", "");
    let run = Cmd::new(std::env::current_exe().unwrap()).args(["--exact", NAME]).env("REPORT", &report).spawn("run");
    let [pid, folder]: [String; 2] = eventually("it reports", || serde_json::from_slice(&fs::read(&report).unwrap()));
    run.kill();
    eventually("its folder is gone", || holds(!Path::new(&folder).exists(), &folder));
    eventually("its child is gone", || {
        let state = Cmd::new("ps").args(["-o", "stat=", "-p", &pid]).run().stdout;
        holds(state.trim().is_empty() || state.trim().starts_with('Z'), state)
    });
}
