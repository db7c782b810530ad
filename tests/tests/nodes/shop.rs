//! The workload that ran before Pennant came, and must never notice it.

use pennant_testbed::*;
use serde_json::{Value, json};

use crate::images::BUSYBOX;

/// The member's namespace on the hub.
pub const NAMESPACE: &str = "pennant-member-eu-1";

pub struct Shop<'a> {
    member: &'a Cluster,
    containers: Vec<Value>,
}

fn deployment() -> Value {
    let pod = json!({"terminationGracePeriodSeconds": 0, "containers": [{"name": "web", "image": BUSYBOX}]});
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "web", "namespace": "shop"},
        "spec": {
            "replicas": 2,
            "selector": {"matchLabels": {"app": "web"}},
            "template": {"metadata": {"labels": {"app": "web"}}, "spec": pod},
        },
    })
}

/// Each pod with its container's id, start time and restart count.
fn containers(member: &Api) -> Vec<Value> {
    let of = |pod: &Value| {
        let metadata = &pod["metadata"];
        let container = &pod["status"]["containerStatuses"][0];
        json!([
            metadata["name"],
            metadata["deletionTimestamp"],
            container["containerID"],
            container["state"],
            container["restartCount"]
        ])
    };
    member.list("pods", "shop").iter().map(of).collect()
}

impl<'a> Shop<'a> {
    pub fn open(member: &'a Cluster) -> Self {
        member.create_namespace("shop");
        member.kubectl(["apply", "-f", "-"]).stdin(deployment().to_string()).ok();
        member.wait_for("deploy", "shop", "web", |web| web["status"]["availableReplicas"] == 2);
        Self { member, containers: containers(member) }
    }

    #[track_caller]
    pub fn assert_undisturbed(&self) {
        assert_eq!(containers(self.member), self.containers);
    }

    pub fn take_over(&self, hub: &Api) {
        hub.apply(&json!({
            "apiVersion": "multicluster.x-k8s.io/v1alpha1",
            "kind": "Work",
            "metadata": {"name": "shop", "namespace": NAMESPACE},
            "spec": {"workload": {"manifests": [deployment()]}},
        }));
        let work = hub.wait_condition("work", NAMESPACE, "shop", "Ready");
        assert_eq!(work["status"]["manifestConditions"][0]["origin"], "Adopted");
        assert_eq!(self.member.get("deploy", "shop", "web")["metadata"]["ownerReferences"][0]["kind"], "AppliedWork");
    }

    pub fn query(&self, hub: &Api, name: &str) {
        hub.apply(&json!({
            "apiVersion": "pennant.dev/v1alpha1",
            "kind": "MultiClusterQuery",
            "metadata": {"name": name, "namespace": "pennant-fleet"},
            "spec": {"namespaces": ["shop"], "resources": [{"resource": "pods"}]},
        }));
        let query = hub.wait_condition("mcq", "pennant-fleet", name, "Complete");
        let rows = query["status"]["results"][0]["rows"].as_array().unwrap();
        let seen: Vec<_> =
            rows.iter().map(|row| json!([row["cluster"], row["name"], row["cells"]["status"]])).collect();
        assert_eq!(seen, self.containers.iter().map(|pod| json!(["eu-1", pod[0], "Running"])).collect::<Vec<_>>());
    }

    pub fn wait_released(&self) {
        self.member.wait_for("deploy", "shop", "web", |web| web["metadata"]["ownerReferences"].is_null());
        self.member.prove_collector("deployments");
        for pod in &self.containers {
            let answer =
                self.member.kubectl(["-n", "shop", "exec", pod[0].as_str().unwrap(), "--", "sh", "-c", "echo up"]);
            assert_eq!(answer.ok(), "up\n");
        }
    }
}
