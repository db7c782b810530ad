//! The policy that Works and placements share.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// When objects are taken over, repaired and deleted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Policy {
    /// What happens to an object that already exists and has no owner. IfUnowned takes it over, IfNoDiff only if that
    /// would not change it, and Never leaves it alone.
    pub takeover: Takeover,
    /// The GitOps tools whose objects may be taken over: ArgoCD, Flux. Stop the tool from syncing them first.
    #[schemars(length(max = 8))]
    pub takeover_from: Vec<GitOpsTool>,
    /// What happens when an object is changed or deleted on the member: Repair or Report.
    pub drift: Drift,
    /// Which objects are deleted when their manifest leaves the Work: Created, All or None. The others are released and
    /// keep running. Created spares adopted objects, Namespaces, CRDs, PersistentVolumes and their claims.
    pub prune: Removal,
    /// Which objects are deleted when the Work is deleted: Created, All or None, as for prune.
    pub deletion: Removal,
    /// Report what would happen, and change nothing.
    pub preview: bool,
    /// Fields that keep their live value. The manifest's value is used only to create the object.
    #[schemars(length(max = 100))]
    pub ignore: Vec<Ignore>,
    /// When objects of a kind are available. The first rule for a kind takes the place of the built-in one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub health: Vec<HealthRule>,
}

/// CEL expressions over `object` that judge the objects of one kind.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HealthRule {
    /// The API group. Without it, the core group.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 253))]
    pub group: String,
    /// The kind.
    #[schemars(length(min = 1, max = 63))]
    pub kind: String,
    /// True once the object is available. A missing field means that it is not yet.
    #[schemars(length(min = 1, max = 2048))]
    pub healthy: String,
    /// True if it has failed, and waiting will not help.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 2048))]
    pub failed: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Takeover {
    #[default]
    IfUnowned,
    IfNoDiff,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum GitOpsTool {
    ArgoCD,
    Flux,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Drift {
    #[default]
    Repair,
    Report,
}

// Ordered from the most careful to the least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Removal {
    None,
    #[default]
    Created,
    All,
}

/// Fields to leave alone, in the objects that match all of group, kind, namespace and name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Ignore {
    /// The API group, with "" for the core group. Any, if absent or "*".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub group: Option<String>,
    /// The kind. Any, if absent or "*".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub kind: Option<String>,
    /// The namespace. Any, if absent or "*".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub namespace: Option<String>,
    /// The name. Any, if absent or "*".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub name: Option<String>,
    /// JSON Pointers such as /spec/replicas. A segment "*" matches every key or list item. Within a key, write ~1 for /
    /// and ~0 for ~.
    #[schemars(length(min = 1, max = 32), extend("items" = {
        "type": "string",
        "maxLength": 512,
        "x-kubernetes-validations": [{
            "rule": "self.startsWith('/') && self != '/'",
            "message": "write a JSON Pointer, such as /spec/replicas",
        }],
    }))]
    pub paths: Vec<String>,
}
