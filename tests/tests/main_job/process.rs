//! Finding the cluster, readiness, the leader Lease and signals, shown with `pennant dns`, which needs no fleet.

use pennant_testbed::{Cluster, Operator, Role, eventually, free_port, holds, http_flag, pennant, scratch_file};
use serde_json::json;

fn kubeconfig(server: &str) -> String {
    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "a",
        "clusters": [{"name": "a", "cluster": {"server": server, "insecure-skip-tls-verify": true}}],
        "users": [{"name": "a", "user": {"token": "not-a-token"}}],
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
    });
    scratch_file("kubeconfig", kubeconfig.to_string())
}

#[test]
fn a_wrong_kubeconfig_is_named_and_never_quoted() {
    let garbled = scratch_file("kubeconfig", "users:\n- user:\n    token: s3cr3t\n   - ]");
    let fine = kubeconfig("https://127.0.0.1:1");
    for (args, cause) in [
        (&["hub", "--kubeconfig", "no-such-file"][..], "cannot read the kubeconfig no-such-file"),
        (&["agent", "--kubeconfig", &garbled], "cannot read the kubeconfig"),
        (&["dns", "--kubeconfig", &fine, "--context", "b"], "has no context \"b\": it has a"),
        (&["dns", "--kubeconfig", &fine, "--http-addr", "nonsense"], "cannot listen on --http-addr nonsense"),
    ] {
        let error = pennant(args).fails();
        assert!(error.contains(cause) && !error.contains("s3cr3t"), "{error}");
    }
    assert!(pennant(["hub"]).env("KUBECONFIG", "no-such-file").fails().contains("no such file exists"));
}

#[test]
fn an_unreachable_cluster_is_named_and_waited_for() {
    let server = format!("https://127.0.0.1:{}", free_port());
    let hub = pennant(["hub", "--kubeconfig", &kubeconfig(&server)]).spawn("hub");
    hub.wait_log(&format!("cannot reach {server}"));
    assert!(hub.logs().contains("refused"), "{}", hub.logs());
    assert!(hub.stop().success());
}

#[track_caller]
fn wait_readyz(operator: &Operator, code: u16, text: &str) {
    eventually("/readyz", || {
        let (status, body) = operator.http("/readyz")?;
        holds(status == code && body.contains(text), body)
    });
}

fn leads(operator: &Operator) -> bool {
    operator.http("/metrics").unwrap().1.contains("\npennant_leader 1\n")
}

#[test]
fn replicas_wait_for_their_crd_lead_in_turn_and_stop_when_they_lose_the_lease() {
    let cluster = Cluster::with("host").without_controllers().start();
    let stranger = pennant(["dns", "--kubeconfig", &kubeconfig(&cluster.server())]).spawn("stranger");
    stranger.wait_log("does not accept this credential");

    cluster.install("config/dns");
    cluster.delete("crd", "", "dnsbridges.pennant.dev");
    cluster.wait_gone("crd", "", "dnsbridges.pennant.dev");
    let first = cluster.run(Role::Dns, &[&http_flag()]);
    wait_readyz(&first, 503, "the CRD dnsbridges.pennant.dev is not installed");
    assert_eq!(first.http("/healthz").unwrap().0, 200);
    cluster.install("config/dns");
    first.wait_log("leading");

    let second = cluster.run(Role::Dns, &[&http_flag()]);
    second.wait_log("standing by");
    wait_readyz(&second, 200, "ok");
    assert!(leads(&first) && !leads(&second));
    assert!(first.stop().success());
    second.wait_log("leading");
    assert!(second.stop().success());
    assert!(cluster.get("lease", "pennant-dns", "pennant-dns")["spec"]["holderIdentity"].is_null());

    let third = cluster.run(Role::Dns, &[]);
    third.wait_log("leading");
    // A version that the leader has not seen, as after a renewal whose answer was lost, costs it no further call.
    let mark = cluster.audit_mark();
    cluster.patch("lease", "pennant-dns", "pennant-dns", &json!({"metadata": {"labels": {"touched": "yes"}}}));
    let renewals = eventually("two renewals", || {
        let mut calls = cluster.requests_since(mark);
        calls.retain(|call| call.is_by_pennant() && call.resource == "leases" && call.is_write());
        holds(calls.len() >= 2, calls.len()).map(|()| calls)
    });
    assert!(renewals.iter().all(|renewal| renewal.code == 200), "{renewals:?}");
    cluster.patch("lease", "pennant-dns", "pennant-dns", &json!({"spec": {"holderIdentity": "rival"}}));
    assert!(!third.wait_exit().success());
    assert!(third.logs().contains("lost the Lease pennant-dns/pennant-dns to rival"));
    assert_eq!(cluster.get("lease", "pennant-dns", "pennant-dns")["spec"]["holderIdentity"], "rival");
    for line in third.logs().lines() {
        assert!(serde_json::from_str::<serde_json::Value>(line).unwrap()["level"].is_string(), "{line}");
    }
}
