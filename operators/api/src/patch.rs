//! JSON Patches for some of the objects that are delivered.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One of a placement's overrides, as it holds for one cluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ObjectPatch {
    /// Its position in the placement's overrides, for messages.
    pub index: u32,
    /// The objects to patch.
    pub target: Target,
    /// A JSON Patch, in which nothing is left to replace.
    #[schemars(length(min = 1, max = 100))]
    pub patch: Vec<PatchOperation>,
}

/// The objects that fit all the fields given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Target {
    /// The API group, with "" for the core group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub group: Option<String>,
    /// The kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub kind: Option<String>,
    /// The namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub namespace: Option<String>,
    /// The name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub name: Option<String>,
}

/// One step of a JSON Patch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.from) == (self.op in ['move', 'copy'])",
    "message": "give from with move and copy, and with no other op",
}]))]
pub struct PatchOperation {
    /// add, remove, replace, move, copy or test.
    pub op: PatchVerb,
    /// The field, as a JSON Pointer such as /spec/replicas. Within a key, write ~1 for / and ~0 for ~.
    #[schemars(length(max = 1024), pattern(r"^/"))]
    pub path: String,
    /// The field to move or copy, as a JSON Pointer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024), pattern(r"^/"))]
    pub from: Option<String>,
    /// The value to add, replace or test with. In its texts, $(cluster.name), $(cluster.labels.KEY) and
    /// $(cluster.values.KEY) are replaced. A text that is just one reference takes its type, and $$( stands for $(.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::schema::any_value")]
    pub value: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PatchVerb {
    Add,
    Remove,
    Replace,
    Move,
    Copy,
    Test,
}
