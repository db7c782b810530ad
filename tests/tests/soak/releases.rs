//! What a platform team does meanwhile: a chart released in stages, a team's placement, `pick`, freezes and new sites.

use fastrand::Rng;
use pennant_testbed::{PackedChart, condition, eventually, eventually_within, holds, simulated::join_request};
use serde_json::{Value, json};

use crate::world::{PATIENCE, SIMULATED, World, apply};

/// The name of the chart's placement, its release, its namespace and its objects.
pub const SHOP: &str = "shop";
/// The same for the team's.
pub const TEAM: &str = "team";
pub const PICKED: &str = "picked";
pub const COPIES: usize = 2;
/// It is in the stage that needs an approval.
pub const PRODUCTION: &str = "us-1";
/// What the versions begin with that get one.
pub const APPROVED: &str = "approved";
const SITES: &str = "sites";

const TEMPLATE: &str = r#"
{{- if hasPrefix "broken" .Values.version }}{{ fail "this version does not render" }}{{ end }}
{{- $existing := lookup "v1" "Secret" .Release.Namespace "shop" }}
apiVersion: v1
kind: Secret
metadata: {name: shop}
data: {password: {{ dig "data" "password" (randAlphaNum 16 | b64enc) $existing }} }
---
apiVersion: v1
kind: ConfigMap
metadata: {name: shop}
data: {version: {{ .Values.version }} }
---
apiVersion: v1
kind: ConfigMap
metadata: {name: migration, annotations: {helm.sh/hook: pre-upgrade}}
data: {version: {{ .Values.version }} }
"#;

pub struct Releases<'a> {
    world: &'a World,
    random: Rng,
    chart: Value,
    serial: u64,
    version: String,
    sites: Vec<String>,
    /// How many of them have gone on from their request to joining.
    joined: usize,
    drained: Option<String>,
}

fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "pennant.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn config_map(namespace: &str, name: &str, version: &str) -> Value {
    let metadata = json!({"name": name, "namespace": namespace});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"version": version}})
}

fn clusters(label: &str, value: &str) -> Value {
    json!({"matchLabels": {label: value}})
}

impl<'a> Releases<'a> {
    pub fn begin(world: &'a World, random: Rng) -> Self {
        let hub = &world.fleet.hub;
        let metadata = json!({"name": TEAM, "annotations": {"pennant.dev/place-clusters": "kind=real"}});
        hub.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
        hub.apply(&object("JoinToken", SITES, json!({"maxClusters": 5000, "approval": "Automatic"})));
        let manifests = [config_map("default", PICKED, "1")];
        let spec = json!({"clusterSelector": clusters("kind", "simulated"), "pick": {"count": COPIES}, "manifests": manifests});
        hub.apply(&object("ClusterResourcePlacement", PICKED, spec));
        hub.wait_condition("jointoken", "", SITES, "Ready");

        let chart = PackedChart::new(SHOP, &[("templates/all.yaml", TEMPLATE)]).store(hub);
        let version = String::new();
        let mut releases =
            Self { world, random, chart, serial: 0, version, sites: Vec::new(), joined: 0, drained: None };
        releases.finish();
        releases.wait_until_converged();
        releases
    }

    pub fn make_one(&mut self) {
        match self.random.u8(..8) {
            0..3 => self.release("draft"),
            3 => self.release("broken"),
            4 => {
                let is_frozen = self.random.bool();
                self.change_registration(PRODUCTION, "frozen", is_frozen);
            }
            5 | 6 => {
                let cluster = format!("edge-{}", self.random.usize(..SIMULATED));
                self.undrain();
                self.change_registration(&cluster, "drain", true);
                self.drained = Some(cluster);
            }
            _ => self.ask_to_join(),
        }
    }

    /// Ends on an approved version, with nothing left that waits for a person.
    pub fn finish(&mut self) {
        self.change_registration(PRODUCTION, "frozen", false);
        self.undrain();
        self.release(APPROVED);
        eventually_within(PATIENCE, "the approval to be taken", || {
            let output = self.world.fleet.pennant(["approve", SHOP, "production"]).run();
            holds(output.code == 0, &output)
        });
        self.world.simulation.join_registered(&self.sites[self.joined..]);
        self.joined = self.sites.len();
    }

    pub fn wait_until_converged(&self) {
        let hub = &self.world.fleet.hub;
        eventually_within(PATIENCE, "the releases to converge", || {
            for (resource, namespace, name) in [("crp", "", SHOP), ("crp", "", PICKED), ("rp", TEAM, TEAM)] {
                let placement = hub.try_get(resource, namespace, name)?;
                let ready = condition(&placement, "Ready");
                holds(ready["status"] == "True", format!("{name}: {ready}"))?;
            }
            for member in &self.world.fleet.members {
                for (namespace, name) in [(SHOP, SHOP), (SHOP, "beside"), (TEAM, TEAM)] {
                    let map = member.try_get("configmap", namespace, name)?;
                    holds(map["data"]["version"] == *self.version, format!("on {}: {map}", member.name))?;
                }
            }
            let token = &hub.try_get("jointoken", "", SITES)?["status"];
            holds(token["clusters"].as_u64().unwrap_or(0) == self.sites.len() as u64, token)
        });
    }

    fn release(&mut self, kind: &str) {
        self.serial += 1;
        self.version = format!("{kind}-{}", self.serial);
        let storage = if self.random.bool() { "Shared" } else { "PerCluster" };
        let hub = &self.world.fleet.hub;

        let values = json!({"version": self.version});
        let stages = json!([
            {"name": "canary", "clusterSelector": clusters("pennant.dev/cluster", "eu-1")},
            {"name": "production", "clusterSelector": clusters("pennant.dev/cluster", PRODUCTION), "approval": "Manual"},
        ]);
        let spec = json!({
            "clusterSelector": clusters("kind", "real"),
            "storage": storage,
            "charts": [{"name": SHOP, "namespace": SHOP, "createNamespace": true, "source": self.chart, "values": values}],
            "manifests": [config_map(SHOP, "beside", &self.version)],
            "rollout": {"stages": stages, "onFailure": "RollBack"},
        });
        apply(hub, &object("ClusterResourcePlacement", SHOP, spec));

        let spec = json!({
            "clusterSelector": clusters("kind", "real"),
            "storage": storage,
            "dependsOn": [{"kind": "ClusterResourcePlacement", "name": SHOP}],
            "manifests": [config_map(TEAM, TEAM, &self.version)],
        });
        let mut placement = object("ResourcePlacement", TEAM, spec);
        placement["metadata"]["namespace"] = json!(TEAM);
        apply(hub, &placement);
    }

    fn ask_to_join(&mut self) {
        let name = format!("site-{}", self.sites.len());
        let mut request = join_request(SITES, &name);
        request["metadata"]["name"] = json!(name);
        apply(&self.world.fleet.hub, &request);
        self.sites.push(name);
    }

    fn undrain(&mut self) {
        if let Some(cluster) = self.drained.take() {
            self.change_registration(&cluster, "drain", false);
        }
    }

    fn change_registration(&self, name: &str, field: &str, value: bool) {
        let patch = json!({"spec": {field: value}});
        eventually("the API server to take a write", || self.world.fleet.hub.try_patch("creg", "", name, &patch));
    }
}
