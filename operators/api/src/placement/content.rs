//! Where a placement's objects come from, and how they vary by cluster.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::explicit;
use crate::{
    LabelSelector,
    patch::{PatchOperation, Target},
    schema::is_default,
};

/// Objects of one kind on the hub. All of namespace, name and labelSelector must fit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResourceSelector {
    /// The API group, with "" for the core group.
    #[serde(default)]
    #[schemars(length(max = 253), pattern(r"^[-.a-z0-9]*$"))]
    pub group: String,
    /// The API version to deliver. Without it, the one that the hub prefers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(r"^[a-z][-a-z0-9]*$"))]
    pub version: Option<String>,
    /// The kind, such as Namespace.
    #[schemars(length(min = 1, max = 63))]
    pub kind: String,
    /// Only objects in this namespace. Without it, those in any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub namespace: Option<String>,
    /// Only objects of this name. While there is none, the placement holds its last revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(r"^[^/%]+$"))]
    pub name: Option<String>,
    /// Only objects with these labels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(transform = explicit)]
    pub label_selector: Option<LabelSelector>,
    /// Objects to leave out, such as some of a Namespace's contents.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub exclude: Vec<Exclusion>,
}

/// A ConfigMap or Secret whose values are files of manifests.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ManifestSource {
    /// ConfigMap or Secret.
    pub kind: SourceKind,
    /// Its namespace on the hub.
    #[schemars(length(max = 63), pattern(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub namespace: String,
    /// Its name.
    #[schemars(length(max = 253), pattern(r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
    /// The one key to read. Without it, all keys are read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub key: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SourceKind {
    ConfigMap,
    Secret,
}

/// A patch for some objects on some clusters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Override {
    /// The clusters that get the patch. Without it, all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(transform = explicit)]
    pub cluster_selector: Option<LabelSelector>,
    /// The objects to patch. Without it, all.
    #[serde(default)]
    pub target: Target,
    /// A JSON Patch. If it fails for a cluster, that cluster keeps what it has.
    #[schemars(length(min = 1, max = 100))]
    pub patch: Vec<PatchOperation>,
}

/// A ConfigMap or Secret whose keys are added to a cluster's values.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ClusterValuesSource {
    /// ConfigMap or Secret.
    pub kind: SourceKind,
    /// Its namespace on the hub.
    #[schemars(length(max = 63), pattern(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub namespace: String,
    /// Its name, in which $(cluster.…) is replaced, such as db-$(cluster.name).
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// Go on without it for a cluster that has none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub optional: bool,
}

/// The objects that fit all the fields given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.group) || has(self.kind) || has(self.name) || has(self.labelSelector)",
    "message": "give group, kind, name or labelSelector",
}]))]
pub struct Exclusion {
    /// The API group, with "" for the core group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub group: Option<String>,
    /// The kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub kind: Option<String>,
    /// The name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub name: Option<String>,
    /// The labels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(transform = explicit)]
    pub label_selector: Option<LabelSelector>,
}
