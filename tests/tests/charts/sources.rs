//! How the hub gets charts and their values, and keeps them for the members.

mod pack;
mod registry;
mod repository;
mod store;
mod values;

use pennant_testbed::condition;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::scene::{Chart, Placed};

/// A chart with one ConfigMap, `note`, that shows its version and its values.
fn chart(name: &str, version: &str) -> Chart {
    let note = r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "note"},
        "data": {"version": {{ quote .Chart.Version }}, "values": {{ toJson .Values | quote }} }}"#;
    Chart::new(name, version).template("note", note)
}

fn digest(archive: &[u8]) -> String {
    format!("sha256:{:x}", Sha256::digest(archive))
}

/// Bytes that do not compress.
fn noise(length: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..length).map(|_| random.u8(..)).collect()
}

/// A placement for no cluster, since what the hub fetches shows in its status.
trait Sourced: Copy {
    fn fetch(self, source: Value) -> Self;
    fn deliver(self, source: Value) -> Self;
    /// Writes a Secret, and returns the `secretRef` for it.
    fn login(self, keys: Value) -> Value;
    /// Waits until the chart is accepted at this version, and returns its digest.
    fn pinned(self, version: &str) -> String;
}

impl Sourced for Placed<'_> {
    fn fetch(self, source: Value) -> Self {
        let nowhere = json!({"matchLabels": {"pennant.dev/cluster": "none"}});
        self.apply(json!({"clusterSelector": nowhere, "charts": [{"name": self.name, "source": source}]}))
    }

    fn deliver(self, source: Value) -> Self {
        let entry = json!({"name": self.name, "namespace": self.name, "createNamespace": true, "source": source});
        self.apply(json!({"charts": [entry]}))
    }

    fn login(self, keys: Value) -> Value {
        let named = json!({"namespace": "default", "name": self.name});
        self.hub.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": named, "stringData": keys}));
        named
    }

    #[track_caller]
    fn pinned(self, version: &str) -> String {
        let placement = self.wait(|placement| {
            let status = &placement["status"];
            status["observedGeneration"] == placement["metadata"]["generation"]
                && status["charts"][0]["version"] == version
                && ["NoClusters", "Available"].iter().any(|reason| condition(placement, "Ready")["reason"] == *reason)
        });
        placement["status"]["charts"][0]["digest"].as_str().unwrap().into()
    }
}
