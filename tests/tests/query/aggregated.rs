//! An aggregated API that lists its resources without verbs, as custom-metrics adapters do.

use kube::core::discovery::v2::ACCEPT_AGGREGATED_DISCOVERY_V2;
use pennant_testbed::{Cluster, Extension, Fleet, block_on, eventually, holds, read, simulated::Simulation};
use serde_json::json;

const GROUP: &str = "metrics.example";

fn add_adapter(cluster: &Cluster) -> Extension {
    let adapter = Extension::start(|path, _| {
        let resource = |name| json!({"name": name, "namespaced": true, "kind": "MetricValueList", "verbs": null});
        let list = json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": format!("{GROUP}/v1"),
            "resources": [resource("loads"), resource("jobs/load")]});
        if path == format!("/apis/{GROUP}/v1") { Some(list) } else { None }
    });
    cluster.create(&json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "adapter"},
        "spec": {"type": "ExternalName", "externalName": "localhost"}}));
    cluster.create(&json!({
        "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": format!("v1.{GROUP}")},
        "spec": {"group": GROUP, "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1,
            "insecureSkipTLSVerify": true, "service": {"namespace": "default", "name": "adapter", "port": adapter.port}},
    }));
    eventually("discovery has the nulls", || {
        let request = http::Request::get("/apis").header("accept", ACCEPT_AGGREGATED_DISCOVERY_V2);
        let listed = block_on(cluster.client().request_text(request.body(Vec::new()).unwrap())).unwrap();
        let apiservice = cluster.get("apiservice", "", &format!("v1.{GROUP}"));
        holds(listed.contains(r#""verbs":null"#), &apiservice["status"])
    });
    adapter
}

#[test]
fn null_verbs_stop_no_query_placement_or_adoption() {
    let fleet = Fleet::with().hub_member("eu-1").start();
    let hub = &fleet.hub;
    let _adapter = add_adapter(hub);
    hub.apply_yaml(&read("config/samples/placement-namespace.yaml"));

    assert!(fleet.pennant(["get", "cm", "-n", "team-settings", "--timeout=2m"]).ok().contains("contacts"));
    let adopted = fleet.pennant(["adopt", "team-settings", "--member-context", "eu-1", "--clusters", ""]).ok();
    assert!(adopted.contains("oncall"), "{adopted}");
    // The hub's own cluster gets no copy of the hub's objects.
    let simulation = Simulation::start(hub);
    let other = simulation.join_many("edge", 1, &[("env", "prod")]).remove(0);
    let work = hub.wait_exists("work", &format!("pennant-member-{other}"), "team-settings");
    assert!(work["spec"].to_string().contains("oncall"), "{work}");
}
