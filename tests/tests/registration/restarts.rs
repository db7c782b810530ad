//! What changes with the hub's own flags and restarts: its address, the default image, and nothing else.

use std::time::Duration;

use pennant_api::registration::{
    lease::REPORT,
    names::{HEARTBEAT_LEASE, SETTINGS_WORK},
};
use pennant_testbed::{
    Cluster, Fleet, InTurns, Member, Relay, consistently, eventually, free_port, holds, http_flag, pennant,
    scratch_file,
};
use serde_json::{Value, json};

use crate::{addresses::prove, assert_says, change, puppet::Puppet, wait_reason};

/// Each test leaves the hub running without flags.
static FLEET: InTurns<Fleet> = InTurns::new(|| Fleet::with().hub(Cluster::with("hub").kubelet()).start());

#[test]
fn a_hub_restarts_quietly_and_then_paces_a_new_image() {
    let fleet = FLEET.take();
    fleet.pennant(["join", "itself", "--self", "--no-wait"]).ok();
    let member = fleet.run_agent("itself", &fleet.hub);
    let report = eventually("the agent is rolled out", || {
        let lease = fleet.hub.get("lease", &member.namespace, HEARTBEAT_LEASE);
        let report: Value =
            serde_json::from_str(lease["metadata"]["annotations"][REPORT].as_str().unwrap_or("{}")).unwrap();
        holds(report["install"]["rolledOut"] == true, &report).map(|()| report)
    });
    let puppets: Vec<_> = (1..20).map(|number| Puppet::joined(&fleet.hub, &format!("p-{number}"), json!({}))).collect();

    a_restart_writes_nothing(&fleet, &puppets, &report);
    a_new_default_image_goes_to_a_tenth_at_a_time(&fleet, &member, &puppets, &report);
    member.agent.kill();
    fleet.operator.set_flags(&[]);
    fleet.operator.restart();
}

fn a_restart_writes_nothing(fleet: &Fleet, puppets: &[Puppet], report: &Value) {
    let hub = &fleet.hub;
    puppets.iter().for_each(|puppet| puppet.beat(report.clone()));
    for name in puppets.iter().map(|puppet| puppet.name.as_str()).chain(["itself"]) {
        wait_reason(hub, name, "AgentCurrent", "Current");
    }
    fleet.operator.stop();
    let mark = hub.audit_mark();
    fleet.operator.set_flags(&[&http_flag()]);
    fleet.operator.start();
    eventually("the hub counts every member as connected", || {
        let (_, metrics) = fleet.operator.http("/metrics")?;
        holds(metrics.contains("pennant_members_connected 20\n"), metrics)
    });
    puppets.iter().for_each(|puppet| puppet.beat(report.clone()));
    consistently(Duration::from_secs(2), "nothing but Leases is written", || {
        let writes = hub.pennant_writes_since(mark);
        holds(writes.is_empty(), format!("{writes:#?}"))
    });
}

fn a_new_default_image_goes_to_a_tenth_at_a_time(fleet: &Fleet, member: &Member, puppets: &[Puppet], report: &Value) {
    let hub = &fleet.hub;
    fleet.operator.set_flags(&["--agent-image=pennant:new"]);
    fleet.operator.restart();
    let batch = || {
        let mut works = hub.list_labelled("works", "", "pennant.dev/agent-settings");
        works.retain(|work| work["metadata"]["deletionTimestamp"].is_null());
        assert!(works.len() <= 2, "a batch of {}", works.len());
        let has_work = |puppet: &&Puppet| works.iter().any(|work| work["metadata"]["namespace"] == puppet.namespace);
        puppets.iter().filter(has_work).collect::<Vec<_>>()
    };
    let next_batch =
        || eventually("a batch has the image", || Some(batch()).filter(|batch| !batch.is_empty()).ok_or("none"));
    let come_back = |puppet: &Puppet| {
        let generation = hub.get("work", &puppet.namespace, SETTINGS_WORK)["metadata"]["generation"].take();
        let conditions = ["Applied", "Ready"].map(|type_| {
            json!({"type": type_, "status": "True", "reason": "Applied", "message": "", "observedGeneration": generation,
                   "lastTransitionTime": "2020-01-01T00:00:00Z"})
        });
        let status = json!({"status": {"observedGeneration": generation, "conditions": conditions}});
        puppet.agent.patch("work", &puppet.namespace, &format!("{SETTINGS_WORK}/status"), &status);
        let mut report = report.clone();
        report["install"]["image"] = json!("pennant:new");
        puppet.beat(report);
        wait_reason(hub, &puppet.name, "AgentCurrent", "Current");
    };

    // The real agent comes back by itself, so a batch may have only one of the others in it.
    let stuck = next_batch()[0];
    eventually("every member has been looked at", || {
        let registrations = hub.list("creg", "");
        let waiting = registrations
            .iter()
            .filter(|registration| registration["status"].to_string().contains("AwaitingTurn"))
            .count();
        holds(waiting == 18, waiting)
    });
    batch().into_iter().filter(|puppet| puppet.name != stuck.name).for_each(come_back);
    fleet.operator.restart();
    consistently(Duration::from_secs(3), "one member that is not back stops the rest", || {
        holds(batch().len() == 1, batch().len())
    });

    puppets.iter().for_each(Puppet::renew);
    come_back(stuck);
    assert!(next_batch().iter().all(|puppet| puppet.name != stuck.name));

    // A member with an image of its own leaves the batches, which lets the real agent have its turn.
    let pinned = json!({"agent": {"image": "pennant:own"}});
    puppets.iter().for_each(|puppet| change(hub, &puppet.name, pinned.clone()));
    wait_reason(hub, "itself", "AgentCurrent", "Current");
    let deployment = member.get("deploy", "pennant-agent", "pennant-agent");
    assert_eq!(deployment["spec"]["template"]["spec"]["containers"][0]["image"], "pennant:new");
}

#[test]
fn each_source_of_the_address_yields_to_the_one_before() {
    let fleet = FLEET.take();
    let hub = &fleet.hub;
    let [published, public] = [(); 2].map(|()| Relay::forward(hub, free_port()));
    let expect = |relay: &Relay, source: &str| {
        hub.wait_for("creg", "", "located", |registration| registration["status"]["hubServer"] == relay.url("https"));
        assert_says(&wait_reason(hub, "located", "Issued", "Issued"), source);
        prove(hub, "located", json!({}));
    };
    assert_eq!(prove(hub, "located", json!({}))["server"], hub.server());

    // As in a pod, the process knows its cluster only by the Service's name.
    fleet.operator.stop();
    let proxy = Relay::proxy(hub);
    let mut inside = hub.kubeconfig_for(&hub.token("pennant-system", "pennant-hub"));
    inside["clusters"][0]["cluster"]["server"] = json!("https://kubernetes.default.svc");
    inside["clusters"][0]["cluster"]["proxy-url"] = json!(proxy.url("http"));
    let kubeconfig = scratch_file("kubeconfig", inside.to_string());
    let operator = pennant(["hub", "--kubeconfig", &kubeconfig]).spawn("hub-inside");
    assert_says(&wait_reason(hub, "located", "Stalled", "NoHubAddress"), "--public-url");

    // The API server refuses loopback addresses in an EndpointSlice, so only the test's proxy is asked for this one.
    hub.create(&json!({
        "apiVersion": "discovery.k8s.io/v1",
        "kind": "EndpointSlice",
        "metadata": {"name": "kubernetes", "namespace": "default"},
        "addressType": "IPv4",
        "endpoints": [{"addresses": ["192.0.2.9"]}, {"addresses": ["192.0.2.7"]}],
        "ports": [{"name": "https", "port": 6443}],
    }));
    let server = prove(hub, "located", json!({"proxyURL": proxy.url("http")}))["server"].take();
    assert_eq!(server, "https://192.0.2.7:6443");
    assert_says(&wait_reason(hub, "located", "Issued", "Issued"), "default/kubernetes endpoints");

    let mut info = hub.kubeconfig_for("");
    info["clusters"][0]["cluster"]["server"] = json!(published.url("https"));
    let metadata = json!({"name": "cluster-info", "namespace": "kube-public"});
    hub.create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"kubeconfig": info.to_string()}}));
    expect(&published, "kube-public/cluster-info");

    operator.stop();
    fleet.operator.set_flags(&[&format!("--public-url=127.0.0.1:{}", public.port)]);
    fleet.operator.start();
    expect(&public, "--public-url");

    hub.delete("configmap", "kube-public", "cluster-info");
    hub.delete("endpointslice", "default", "kubernetes");
    hub.delete("creg", "", "located");
    fleet.operator.set_flags(&[]);
    fleet.operator.restart();
    hub.wait_gone("creg", "", "located");
}

#[test]
fn a_public_url_without_tls_is_refused() {
    assert_says(&pennant(["hub", "--public-url=http://hub"]).fails(), "write https://hub");
}
