//! Shows that every member still delivers and answers, by sending a new value out and seeing it come back.

use pennant_testbed::{Fleet, eventually, holds};
use serde_json::{Value, json};

use crate::contents::QUERY_NAMESPACE;

/// The namespace of the probes' ConfigMaps, and the start of the name of each probe on the hub.
pub const PROBE: &str = "probe";
const DIRECT: &str = "probe-direct";

pub struct Probe<'a> {
    fleet: &'a Fleet,
    serial: u32,
}

impl<'a> Probe<'a> {
    pub fn install(fleet: &'a Fleet) -> Self {
        for member in &fleet.members {
            member.create_namespace(PROBE);
        }
        let mut probe = Self { fleet, serial: 0 };
        probe.through_the_hub();
        probe
    }

    /// Changes a placement, and waits for the change in a query that stays as it is.
    pub fn through_the_hub(&mut self) {
        self.round_trip(PROBE);
    }

    /// The agents get a Work and a MemberQuery that the running hub has written from nothing.
    pub fn new_placement_and_query(&mut self) {
        self.round_trip("probe-new");
        let printed =
            self.fleet.pennant(["get", "all,configmaps", "probe-new", PROBE, "-n", PROBE, "--show-labels"]).ok();
        assert!(printed.contains("probe=probe-new"), "{printed}");
        assert!(self.fleet.members.iter().all(|member| printed.contains(&member.name)), "{printed}");
    }

    /// While `pennant hub` is stopped, a Work written by hand is delivered, and the MemberQuery gets a new answer.
    pub fn without_the_hub(&mut self) {
        let hub = &self.fleet.hub;
        let query = hub.get("mcq", QUERY_NAMESPACE, PROBE);
        let asked = query["metadata"]["uid"].as_str().unwrap();
        for member in &self.fleet.members {
            let answer = hub.get("memberquery", &member.namespace, asked)["status"]["answer"].take();
            let mut manifest = self.next_config_map(DIRECT);
            manifest["metadata"]["labels"] = json!({"probe": PROBE});
            hub.apply(&json!({
                "apiVersion": "multicluster.x-k8s.io/v1alpha1", "kind": "Work",
                "metadata": {"name": DIRECT, "namespace": member.namespace},
                "spec": {"workload": {"manifests": [manifest]}},
            }));
            hub.wait_condition("work", &member.namespace, DIRECT, "Ready");
            hub.wait_for("memberquery", &member.namespace, asked, |asked| asked["status"]["answer"] != answer);
        }
    }

    fn round_trip(&mut self, name: &str) {
        let hub = &self.fleet.hub;
        let manifest = self.next_config_map(name);
        hub.apply(&json!({
            "apiVersion": "pennant.dev/v1alpha1", "kind": "ClusterResourcePlacement", "metadata": {"name": name},
            "spec": {"clusterSelector": {"matchLabels": {}}, "manifests": [manifest], "rollout": {"maxUnavailable": "100%"}},
        }));
        let resource = json!({
            "resource": "configmaps",
            "labelSelector": format!("probe={name}"),
            "columns": [{"name": "serial", "expression": "object.data.serial"}],
        });
        hub.apply(&json!({
            "apiVersion": "pennant.dev/v1alpha1", "kind": "MultiClusterQuery",
            "metadata": {"name": name, "namespace": QUERY_NAMESPACE},
            "spec": {"namespaces": [PROBE], "resources": [resource]},
        }));
        hub.wait_condition("crp", "", name, "Ready");
        eventually("every member answers with the new value", || {
            let status = hub.try_get("mcq", QUERY_NAMESPACE, name)?["status"].take();
            let rows = status["results"][0]["rows"].as_array().into_iter().flatten();
            let answered = rows.filter(|row| row["cells"]["serial"] == manifest["data"]["serial"]).count();
            holds(answered == self.fleet.members.len(), &status)
        });
    }

    fn next_config_map(&mut self, name: &str) -> Value {
        self.serial += 1;
        let metadata = json!({"name": name, "namespace": PROBE, "labels": {"probe": name}});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"serial": self.serial.to_string()}})
    }
}
