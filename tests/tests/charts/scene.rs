//! The fleets that the tests share, charts made on the spot, and a placement for one release.

use std::{fs, path::PathBuf, sync::LazyLock};

use base64::{Engine, prelude::BASE64_STANDARD};
use pennant_testbed::{Cluster, Cmd, Fleet, Member, condition, scratch, tool};
use serde_json::{Value, json};

pub static FLEET: LazyLock<Fleet> = LazyLock::new(start_fleet);

/// `eu-1` has a control plane of its own. `home` is the hub itself.
fn start_fleet() -> Fleet {
    Fleet::with().member("eu-1").hub_member("home").kubelet().start()
}

pub fn hub() -> &'static Cluster {
    &FLEET.hub
}

pub fn member() -> &'static Member {
    FLEET.member("eu-1")
}

/// A second fleet, for the tests that remove something. A chart that a member has not rendered may want any object
/// there and holds removals up, so no test leaves one here.
pub mod calm {
    use super::*;

    pub static FLEET: LazyLock<Fleet> = LazyLock::new(start_fleet);

    pub fn hub() -> &'static Cluster {
        &FLEET.hub
    }

    pub fn member() -> &'static Member {
        FLEET.member("eu-1")
    }

    pub fn placed(name: &str) -> Placed<'_> {
        Placed { hub: hub(), member: member(), name }
    }
}

/// A chart's folder.
pub struct Chart(pub PathBuf);

impl Chart {
    pub fn new(name: &str, version: &str) -> Self {
        Self(scratch("chart")).file("Chart.yaml", format!("{{apiVersion: v2, name: {name}, version: {version}}}"))
    }

    pub fn file(self, path: &str, content: impl ToString) -> Self {
        let file = self.0.join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, content.to_string()).unwrap();
        self
    }

    pub fn template(self, name: &str, content: impl ToString) -> Self {
        self.file(&format!("templates/{name}.yaml"), content)
    }

    pub fn path(&self) -> &str {
        self.0.to_str().unwrap()
    }

    /// What `helm package` makes of it.
    pub fn package(&self) -> Vec<u8> {
        let folder = scratch("package");
        Cmd::new(tool("helm")).args(["package", self.path(), "--destination", folder.to_str().unwrap()]).ok();
        fs::read(fs::read_dir(folder).unwrap().next().unwrap().unwrap().path()).unwrap()
    }
}

/// A placement that gives one member a release. The placement, the release and its namespace have the same name.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    pub hub: &'a Cluster,
    pub member: &'a Member,
    pub name: &'a str,
}

impl<'a> Placed<'a> {
    /// In the fleet that tests share.
    pub fn new(name: &'a str) -> Self {
        Self { hub: hub(), member: member(), name }
    }

    /// Puts the chart in a ConfigMap on the hub, and returns an entry for `spec.charts` with these further fields.
    pub fn entry(self, chart: &Chart, fields: Value) -> Value {
        let metadata = json!({"namespace": "default", "name": self.name});
        let archive = json!({"chart.tgz": BASE64_STANDARD.encode(chart.package())});
        self.hub.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": archive}));
        let source = json!({"from": {"kind": "ConfigMap", "namespace": "default", "name": self.name}});
        with(json!({"name": self.name, "namespace": self.name, "createNamespace": true, "source": source}), fields)
    }

    /// Creates the placement, or replaces its spec.
    pub fn apply(self, spec: Value) -> Self {
        let cluster = self.member.namespace.strip_prefix("pennant-member-").unwrap();
        let spec = with(json!({"clusterSelector": {"matchLabels": {"pennant.dev/cluster": cluster}}}), spec);
        let kind = "ClusterResourcePlacement";
        self.hub.apply(
            &json!({"apiVersion": "pennant.dev/v1alpha1", "kind": kind, "metadata": {"name": self.name}, "spec": spec}),
        );
        self
    }

    #[track_caller]
    pub fn wait(self, test: impl FnMut(&Value) -> bool) -> Value {
        self.hub.wait_for("crp", "", self.name, test)
    }

    #[track_caller]
    pub fn ready(self) -> Value {
        self.hub.wait_condition("crp", "", self.name, "Ready")
    }

    /// Waits until the placement's `Ready`, or its one problem, has this reason and these words. Returns the message.
    #[track_caller]
    pub fn says(self, reason: &str, words: &str) -> String {
        let message = |placement: &Value| {
            let said = [condition(placement, "Ready"), &placement["status"]["problems"][0]];
            let messages = said.into_iter().filter(|said| said["reason"] == reason).map(|said| &said["message"]);
            messages.filter_map(Value::as_str).find(|message| message.contains(words)).map(str::to_owned)
        };
        let is_current =
            |placement: &Value| placement["status"]["observedGeneration"] == placement["metadata"]["generation"];
        message(&self.wait(|placement| is_current(placement) && message(placement).is_some())).unwrap()
    }

    pub fn work(self) -> Value {
        self.hub.get("work", &self.member.namespace, self.name)
    }

    /// An object in the release's namespace.
    #[track_caller]
    pub fn get(self, resource: &str, name: &str) -> Value {
        self.member.get(resource, self.name, name)
    }

    pub fn has(self, resource: &str, name: &str) -> bool {
        self.member.find(resource, self.name, name).is_some()
    }

    /// Waits until the placement has gone.
    #[track_caller]
    pub fn delete(self) {
        self.hub.delete("crp", "", self.name);
        self.hub.wait_gone("crp", "", self.name);
    }
}

/// The object with these fields added or replaced.
pub fn with(mut object: Value, fields: Value) -> Value {
    object.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap());
    object
}
