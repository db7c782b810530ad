//! How soon a rollback follows a failure, and what a full history costs an idle hub.

use std::{
    thread,
    time::{Duration, Instant},
};

use pennant_testbed::{
    Cluster, Fleet,
    figures::{Figure, Samples, Scale},
    simulated::{Simulation, State},
};
use serde_json::{Value, json};

const NAME: &str = "shop";

pub fn run(scale: Scale) {
    let fleet = Fleet::with().hub(Cluster::with("hub").without_controllers()).start();
    let hub = &fleet.hub;
    let members = Simulation::start(hub);
    let names = members.join_many("member", scale.pick(100, 3), &[]);
    let canary = &names[0];
    let namespace = format!("pennant-member-{canary}");
    hub.apply(&placement("first", "100%"));
    hub.wait_for("crp", "", NAME, |placement| placement["status"]["history"][0]["outcome"] == "Complete");

    // Looks far more often than `eventually`, whose pauses would show in the figure.
    let wait_for_value = |value: &str| {
        let started = Instant::now();
        loop {
            let work = hub.get("work", &namespace, NAME);
            if work["spec"]["workload"]["manifests"][0]["data"]["release"] == value {
                return work;
            }
            assert!(started.elapsed() < Duration::from_secs(60), "{canary} was not given {value}");
            thread::sleep(Duration::from_millis(5));
        }
    };
    let [mut released, mut undone] = <[Samples; 2]>::default();
    for round in 0..scale.pick(12, 1) {
        members.set(canary, State::Mute);
        let value = format!("bad-{round}");
        let work = released.time(|| {
            hub.apply(&placement(&value, "1%"));
            wait_for_value(&value)
        });
        let path = format!("{}/status", hub.path("work", &namespace, NAME));
        undone.time(|| {
            hub.request("PATCH", &path, Some(("application/merge-patch+json", &failure(&work)))).expect("a report");
            wait_for_value("first")
        });
        members.set(canary, State::Healthy);
        hub.wait_condition("crp", "", NAME, "Available");
    }
    let title = format!("from a failed hook to the rollback in its Work, among {} members", names.len());
    Figure::time(&title, undone.median()).against("from an edit to its Work", released.median()).print();
    Figure::new("the slowest of those", undone.percentile(100).as_secs_f64(), "s").at_most(1.0).print();

    // The revisions that have left the history are removed within this time.
    thread::sleep(Duration::from_secs(scale.pick(25, 0)));
    let mark = hub.audit_mark();
    thread::sleep(Duration::from_secs(scale.pick(35, 1)));
    let writes = hub.pennant_writes_since(mark).iter().filter(|write| write.resource != "leases").count();
    Figure::new("writes other than Leases when idle, with a full history", writes as f64, "").at_most(0.0).print();
}

fn placement(release: &str, max_unavailable: &str) -> Value {
    let map = |number| {
        let metadata = json!({"name": format!("map-{number}"), "namespace": "default"});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"release": release}})
    };
    let spec = json!({
        "clusterSelector": {"matchLabels": {}},
        "manifests": (0..20).map(map).collect::<Value>(),
        "rollout": {"maxUnavailable": max_unavailable, "onFailure": "RollBack"},
    });
    json!({"apiVersion": "pennant.dev/v1alpha1", "kind": "ClusterResourcePlacement", "metadata": {"name": NAME}, "spec": spec})
}

/// What an agent reports when a hook has failed.
fn failure(work: &Value) -> Value {
    let generation = &work["metadata"]["generation"];
    let condition = |type_: &str| {
        json!({
            "type": type_, "status": if type_ == "Stalled" { "True" } else { "False" }, "reason": "HookFailed",
            "message": "the hook failed", "observedGeneration": generation, "lastTransitionTime": "2020-01-01T00:00:00Z",
        })
    };
    let conditions = ["Applied", "Available", "Ready", "Reconciling", "Stalled"].map(condition);
    json!({"status": {"observedGeneration": generation, "conditions": conditions}})
}
