//! How long a placement takes to reach simulated members, against writing the same Works directly.
//!
//! What one member's status costs at two sizes of fleet is measured in `scale`, which has those fleets.

use std::{
    thread,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use pennant_api::work::CLEANUP_FINALIZER;
use pennant_testbed::{
    Api, Cluster, Fleet, block_on,
    figures::{Figure, Samples, Scale},
    simulated::Simulation,
};
use serde_json::{Value, json};

/// As many writes at a time as the hub makes.
const CONCURRENCY: usize = 16;

pub fn run(scale: Scale) {
    let fleet = Fleet::with().hub(Cluster::with("hub").without_audit().without_controllers()).start();
    let hub = &fleet.hub;
    let members = Simulation::start(&fleet.hub);
    let names = members.join_many("member", scale.pick(100, 5), &[]);
    let [mut direct, mut reached, mut ready] = <[Samples; 3]>::default();
    for round in 0..scale.pick(7, 1) {
        let name = format!("direct-{round}");
        direct.time(|| {
            write_works(hub, &name, &names);
            wait_until_available(&members, &name, names.len());
        });
        let name = format!("placed-{round}");
        let started = Instant::now();
        hub.create(&placement(&name));
        wait_until_available(&members, &name, names.len());
        reached.push(started.elapsed());
        hub.wait_condition("crp", "", &name, "Ready");
        ready.push(started.elapsed());
    }
    let count = names.len();
    let baseline = "the same Works written directly";
    let title = format!("a placement is available on {count} simulated members");
    Figure::time(&title, reached.median()).against(baseline, direct.median()).at_most(2.0).print();
    Figure::time("and reads Ready", ready.median()).against(baseline, direct.median()).print();
}

fn manifests(name: &str) -> Value {
    let map = |number| {
        let metadata = json!({"name": format!("{name}-{number}"), "namespace": "default"});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"key": "x".repeat(100)}})
    };
    (0..5).map(map).collect()
}

/// Five ConfigMaps for every cluster at once.
pub fn placement(name: &str) -> Value {
    let spec = json!({"clusterSelector": {"matchLabels": {}}, "manifests": manifests(name), "rollout": {"maxUnavailable": "100%"}});
    json!({"apiVersion": "pennant.dev/v1alpha1", "kind": "ClusterResourcePlacement", "metadata": {"name": name}, "spec": spec})
}

fn write_works(hub: &Api, name: &str, members: &[String]) {
    let work = json!({
        "apiVersion": "multicluster.x-k8s.io/v1alpha1",
        "kind": "Work",
        "metadata": {"name": name, "finalizers": [CLEANUP_FINALIZER]},
        "spec": {"workload": {"manifests": manifests(name)}},
    });
    let paths: Vec<_> =
        members.iter().map(|member| hub.path("work", &format!("pennant-member-{member}"), "")).collect();
    let writes = stream::iter(&paths).map(|path| hub.request_async("POST", path, Some(("application/json", &work))));
    block_on(writes.buffer_unordered(CONCURRENCY).for_each(async |answer| drop(answer.expect("a new Work"))));
}

/// Looks far more often than `eventually`, whose pauses would show in the figure.
fn wait_until_available(members: &Simulation, work: &str, count: usize) {
    let started = Instant::now();
    while members.history(work).available() < count {
        assert!(started.elapsed() < Duration::from_secs(120), "Work {work} did not become available");
        thread::sleep(Duration::from_millis(5));
    }
}
