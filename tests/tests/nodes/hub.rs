//! The hub's part in the story.

use pennant_testbed::*;
use serde_json::Value;

use crate::{
    images::{helm_install, pennant_image},
    whole::{HUB_HOST, WholeCluster},
};

pub fn install(hub: &WholeCluster) {
    let values = format!("--set=replicas=2,publicURL={HUB_HOST}:{}", hub.port());
    let notes = helm_install(hub, Role::Hub).args([values]).ok();
    assert!(notes.contains("pennant join"), "{notes}");
    hub.wait_pods(Role::Hub, 2, &pennant_image("one"));
}

/// With SIGKILL, so that the other replica has to wait out the Lease.
pub fn kill_leader(hub: &WholeCluster) {
    let leads = |lease: &Value, pod: &Value| {
        lease["spec"]["holderIdentity"].as_str().is_some_and(|holder| holder.starts_with(name(pod)))
    };
    let lease = hub.get("lease", "pennant-system", "pennant-hub");
    let (leader, standby): (Vec<_>, Vec<_>) = hub.pods(Role::Hub).into_iter().partition(|pod| leads(&lease, pod));
    let container = leader[0]["status"]["containerStatuses"][0]["containerID"].as_str().unwrap();
    // Nothing may replace it, so that only the standby can win.
    hub.kubectl(["cordon", "node"]).ok();
    hub.ctr(["tasks", "kill", "--signal", "SIGKILL", container.trim_start_matches("containerd://")]).ok();
    hub.delete("pod", "pennant-system", name(&leader[0]));
    hub.wait_for("lease", "pennant-system", "pennant-hub", |lease| leads(lease, &standby[0]));
    hub.kubectl(["uncordon", "node"]).ok();
}

pub fn upgrade(hub: &WholeCluster) {
    let chart = ["upgrade", "pennant-hub", "helm/pennant-hub", "-n", "pennant-system", "--wait"];
    hub.helm(chart).args(["--reset-then-reuse-values", "--set=image.tag=two,replicas=1"]).ok();
    hub.wait_pods(Role::Hub, 1, &pennant_image("two"));
}

pub fn uninstall(hub: &WholeCluster) {
    for role in [Role::Hub, Role::Dns] {
        hub.helm(["uninstall", &role.name(), "-n", role.namespace()]).ok();
        eventually("its pods are gone", || holds(hub.list("pods", role.namespace()).is_empty(), role.name()));
    }
    // Installing it again would find the fleet as it was.
    hub.get("work", "pennant-member-eu-1", "shop");
    hub.get("mcq", "pennant-fleet", "first");
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}
