//! An object that is not available and may have pods, and what is known of those.

use pennant_manifest::Identity;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Workload {
    pub identity: Identity,
    pub uid: String,
}

/// The controller of a pod, or the object that an Event is about.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(default)]
pub struct Reference {
    pub kind: String,
    pub name: String,
    pub uid: String,
}

impl Workload {
    pub fn may_have_pods(object: &Identity) -> bool {
        matches!(
            (object.group.as_str(), object.kind.as_str()),
            ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
                | ("batch", "Job")
                | ("", "Pod" | "ReplicationController")
        )
    }

    /// Whether this is the workload, or a ReplicaSet of it. That has its name and a hash.
    pub fn is_behind(&self, reference: &Reference) -> bool {
        let deployment = reference.name.rsplit_once('-').map(|(deployment, _)| deployment);
        reference.uid == self.uid
            || (reference.kind == "ReplicaSet"
                && self.identity.kind == "Deployment"
                && deployment == Some(&self.identity.name))
    }
}
