//! `pennant diff` on three real members, against `kubectl diff --server-side` on all three at once.

use std::thread;

use pennant_testbed::{
    Cluster, Fleet,
    figures::{Figure, Samples, Scale},
    registration, scratch_file,
};
use serde_json::{Value, json};

pub fn run(scale: Scale) {
    let mut fleet = Fleet::with().hub(Cluster::with("hub").without_audit());
    for name in ["one", "two", "three"] {
        fleet = fleet.member_with(registration(name, &[]), Cluster::with(name).without_audit());
    }
    let fleet = fleet.start();
    let count = scale.pick(200, 20);
    fleet.hub.create(&placement(&manifests(count, 0)));
    fleet.hub.wait_condition("crp", "", "shop", "Applied");

    for (changed, which) in [(count, "all"), (1, "one")] {
        let proposed = manifests(count, changed);
        let ours = scratch_file("placement.json", placement(&proposed).to_string());
        let theirs =
            scratch_file("list.json", json!({"apiVersion": "v1", "kind": "List", "items": proposed}).to_string());
        let with_pennant = || assert_eq!(fleet.pennant(["diff", "-f", &ours]).run().code, 1);
        let with_kubectl = || {
            thread::scope(|scope| {
                for member in &fleet.members {
                    let diff = member.kubectl(["diff", "--server-side", "--force-conflicts", "-f", &theirs]);
                    scope.spawn(move || assert_eq!(diff.run().code, 1));
                }
            });
        };
        // Fills kubectl's cache of discovery.
        with_kubectl();
        let [mut pennant, mut kubectl] = <[Samples; 2]>::default();
        for _ in 0..scale.pick(5, 1) {
            kubectl.time(with_kubectl);
            pennant.time(with_pennant);
        }
        let title = format!("diff of {count} objects on 3 members, {which} changed");
        Figure::time(&title, pennant.median())
            .against("kubectl diff on each at once", kubectl.median())
            .at_most(1.0)
            .print();
    }
}

/// Deployments, Services and ConfigMaps, of which the first so many are `changed`.
fn manifests(count: usize, changed: usize) -> Vec<Value> {
    let manifest = |number: usize| {
        let version = if number < changed { 2 } else { 1 };
        let labels = json!({"app": format!("app-{number}")});
        let metadata = json!({"name": labels["app"], "namespace": "default"});
        match number % 4 {
            0 => {
                let containers = json!([{"name": "web", "image": format!("web:{version}")}]);
                let template = json!({"metadata": {"labels": labels}, "spec": {"containers": containers}});
                let spec = json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": template});
                json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec})
            }
            1 => {
                let spec = json!({"selector": labels, "ports": [{"port": 80, "targetPort": 8000 + version}]});
                json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec})
            }
            _ => {
                let data = json!({"version": version.to_string(), "settings": "x".repeat(200)});
                json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
            }
        }
    };
    (0..count).map(manifest).collect()
}

fn placement(manifests: &[Value]) -> Value {
    let spec =
        json!({"clusterSelector": {"matchLabels": {}}, "manifests": manifests, "rollout": {"maxUnavailable": "100%"}});
    json!({"apiVersion": "pennant.dev/v1alpha1", "kind": "ClusterResourcePlacement", "metadata": {"name": "shop"}, "spec": spec})
}
