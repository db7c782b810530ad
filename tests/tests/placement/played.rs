//! Charts for tests of the hub alone, and a member whose reports the test writes itself.

use base64::{Engine, prelude::BASE64_STANDARD};
use pennant_testbed::{Cmd, scratch, simulated::State, tool};
use serde_json::{Value, json};

use crate::scene::*;

/// Members that renew their Leases, and say only what the test has them say.
pub fn mute_group(name: &str, size: usize) -> Vec<String> {
    let clusters = group(name, size);
    clusters.iter().for_each(|cluster| SIMULATED.set(cluster, State::Mute));
    clusters
}

/// Puts a packaged chart in the ConfigMap `default/chart-RELEASE`, and returns an entry for `spec.charts`.
pub fn chart(release: &str, version: &str) -> Value {
    let folder = scratch("chart");
    std::fs::write(folder.join("Chart.yaml"), format!("{{apiVersion: v2, name: web, version: {version}}}")).unwrap();
    let path = folder.to_str().unwrap();
    Cmd::new(tool("helm")).args(["package", path, "--destination", path]).ok();
    let archive = BASE64_STANDARD.encode(std::fs::read(folder.join(format!("web-{version}.tgz"))).unwrap());
    let name = format!("chart-{release}");
    let metadata = json!({"namespace": "default", "name": name});
    hub().apply(
        &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": {"web.tgz": archive}}),
    );
    json!({"name": release, "source": {"from": {"kind": "ConfigMap", "namespace": "default", "name": name}}})
}

/// One Work of such a member.
pub struct Played {
    namespace: String,
    name: String,
}

impl Placed<'_> {
    pub fn at(self, cluster: &str) -> Played {
        Played { namespace: format!("pennant-member-{cluster}"), name: self.name.into() }
    }
}

impl Played {
    #[track_caller]
    pub fn wait(&self, test: impl FnMut(&Value) -> bool) -> Value {
        hub().wait_for("work", &self.namespace, &self.name, test)
    }

    /// Reports on the present generation. With any reason but `Available`, the Work is not applied.
    #[track_caller]
    pub fn report(&self, reason: &str, message: &str) {
        let generation = self.wait(|_| true)["metadata"]["generation"].take();
        let condition = |type_: &str, holds: bool| {
            json!({
                "type": type_, "status": if holds { "True" } else { "False" }, "reason": reason, "message": message,
                "observedGeneration": generation, "lastTransitionTime": "2020-01-01T00:00:00Z",
            })
        };
        let is_well = reason == "Available";
        let conditions = [
            condition("Rendered", !reason.starts_with("Render")),
            condition("Applied", is_well),
            condition("Available", is_well),
            condition("Ready", is_well),
            condition("Reconciling", false),
            condition("Stalled", !is_well),
        ];
        self.write_status(json!({"observedGeneration": generation, "conditions": conditions}));
    }

    fn write_status(&self, status: Value) {
        let path = format!("{}/status", hub().path("work", &self.namespace, &self.name));
        hub().request("PATCH", &path, Some(("application/merge-patch+json", &json!({"status": status})))).unwrap();
    }

    pub fn ask_to_delete(&self, config_map: &str) {
        let object = json!({"ordinal": 0, "version": "v1", "kind": "ConfigMap", "resource": "configmaps", "namespace": "default", "name": config_map});
        self.write_status(json!({"deletionRequest": {"askedAt": "2020-01-01T00:00:00Z", "objects": [object]}}));
    }

    /// Waits until the hub has answered that nothing wants the object, or that this placement may.
    #[track_caller]
    pub fn is_told_to_wait_for(&self, placement: Option<&str>) {
        self.wait(|work| {
            let answer = work["metadata"]["annotations"]["pennant.dev/clearance"].as_str();
            let answer = answer.map(|answer| serde_json::from_str::<Value>(answer).unwrap());
            answer.is_some_and(|answer| answer["waitingFor"].as_str() == placement && answer["wanted"].is_null())
        });
    }
}
