//! The object that a manifest asks for, once the member has said how it serves the kind.

use std::sync::Arc;

use pennant_api::work::{AppliedResource, Identifier};
use pennant_manifest::{Identity, diff, pointer::Pointer};
use pennant_runtime::{Error, Key, Kind, Path, error::Cause};
use serde_json::{Value, json};

use super::{apply_result::ApplyResult, manifest::Manifest, secrets};

pub struct DesiredObject {
    /// The manifest's position in the Work.
    pub ordinal: usize,
    pub manifest: Arc<Manifest>,
    pub identity: Identity,
    pub kind: Arc<Kind>,
    /// The fields that keep their live value: those of `policy.ignore`, and the replicas under an autoscaler.
    pub ignored: Vec<Pointer>,
}

impl DesiredObject {
    pub fn identifier(&self) -> Identifier {
        let Identity { group, kind, namespace, name } = self.identity.clone();
        let version = self.kind.version.to_string();
        let resource = self.kind.plural.to_string();
        Identifier { ordinal: self.ordinal as u32, group, version, kind, resource, namespace, name }
    }

    pub fn key(&self) -> Key {
        Key::new(&self.identity.namespace, &self.identity.name)
    }

    pub fn path(&self) -> Path {
        self.kind.named(&self.identity.namespace, &self.identity.name)
    }

    /// Whether the entry says that this very manifest was applied.
    pub fn is_applied_in(&self, entry: &AppliedResource) -> bool {
        entry.manifest_digest.as_ref() == Some(&self.manifest.digest)
    }

    /// The manifest with the live values that it must not change.
    pub fn body(&self, live: Option<&Value>) -> Value {
        let mut body = self.manifest.body();
        if let Some(live) = live {
            for field in assigned_fields(&self.identity) {
                if body["spec"][field].is_null() {
                    Pointer::of(&["spec", field]).copy(live, &mut body);
                }
            }
            let content = diff::content(live);
            for path in &self.ignored {
                path.copy(&content, &mut body);
            }
        }
        if !self.identity.namespace.is_empty() {
            body["metadata"]["namespace"] = json!(self.identity.namespace);
        }
        body
    }

    /// What a failed request for this object means, in words that show no value of a Secret.
    pub fn failure(&self, error: &Error) -> ApplyResult {
        let words = match &error.cause {
            // The decoder would quote what it could not read.
            Cause::Malformed(_) if self.identity.is("", "Secret") => "the API server's answer cannot be read".into(),
            cause => secrets::redact(cause.to_string(), &self.manifest.body()),
        };
        ApplyResult::of_failure(error.code(), &words)
    }
}

/// What a cluster assigns under `spec`, and would not put back as it does a Service's addresses and ports.
fn assigned_fields(object: &Identity) -> &'static [&'static str] {
    match (object.group.as_str(), object.kind.as_str()) {
        ("", "PersistentVolumeClaim") => &["volumeName", "storageClassName"],
        ("", "PersistentVolume") => &["claimRef"],
        ("", "Pod") => &["nodeName"],
        ("batch", "Job") => &["selector"],
        _ => &[],
    }
}
