//! What the hub's cache keeps of a ClusterRegistration.

use pennant_api::{
    Labels, condition,
    names::member_namespace,
    registration::{CONNECTED, ClusterRegistrationSpec, ClusterRegistrationStatus, JOINED, names::LEAVE_FINALIZER},
};
use pennant_runtime::{Item, Key, Metadata, Subject, cache, kinds};
use serde::Deserialize;

/// A ClusterRegistration, less what only other operators read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Registration {
    pub key: Key,
    pub uid: String,
    pub generation: i64,
    pub resource_version: String,
    pub labels: Labels,
    pub finalizers: Vec<String>,
    pub leaving: bool,
    pub spec: ClusterRegistrationSpec,
    pub status: ClusterRegistrationStatus,
}

#[derive(Deserialize)]
struct Object {
    metadata: Metadata,
    spec: ClusterRegistrationSpec,
    status: Option<ClusterRegistrationStatus>,
}

impl Registration {
    pub fn read(item: &Item) -> Option<Self> {
        let Object { metadata, mut spec, status } = cache::decoded(item)?;
        spec.values.clear();
        Some(Self {
            key: item.key.clone(),
            uid: item.uid.clone(),
            generation: metadata.generation,
            resource_version: item.resource_version.clone(),
            leaving: metadata.is_terminating(),
            labels: metadata.labels,
            finalizers: metadata.finalizers,
            spec,
            status: status.unwrap_or_default(),
        })
    }

    pub fn name(&self) -> &str {
        &self.key.name
    }

    pub fn namespace(&self) -> String {
        member_namespace(self.name())
    }

    /// The image that its agent should run.
    pub fn image<'a>(&'a self, default: &'a str) -> &'a str {
        self.spec.agent.image.as_deref().unwrap_or(default)
    }

    pub fn has_leave_finalizer(&self) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == LEAVE_FINALIZER)
    }

    pub fn says_joined(&self) -> bool {
        condition::is_true(&self.status.conditions, JOINED)
    }

    pub fn says_connected(&self) -> bool {
        condition::is_true(&self.status.conditions, CONNECTED)
    }

    pub fn subject(&self) -> Subject<'_> {
        Subject { kind: &kinds::REGISTRATION, key: &self.key, uid: &self.uid }
    }
}
