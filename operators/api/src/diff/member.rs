//! MemberDiff: a PlacementDiff as one member is asked it, and that member's answer.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Condition, schema::is_default};

/// The entry of [`FEATURES`](crate::work::FEATURES) by which an agent says that it answers these.
pub const FEATURE: &str = "memberdiffs";
/// The longest answer before it is packed.
pub const MAX_ANSWER_BYTES: usize = 400 << 10;

/// The question.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "pennant.dev",
    version = "v1alpha1",
    kind = "MemberDiff",
    namespaced,
    status = "MemberDiffStatus",
    doc = "One member's part of a PlacementDiff, which lasts until that is answered. The hub writes the spec and the \
           member's agent the status; nobody else needs to.",
    printcolumn = r#"{"name":"Placement","type":"string","jsonPath":".spec.placement"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct MemberDiffSpec {
    /// The placement's name. Absent on a further piece of another's question.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub placement: String,
    /// What the member would be given: JSON, compressed with gzip, in base64.
    pub question: String,
    /// How many further pieces the question has, in the MemberDiffs NAME.1, NAME.2 and so on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub further_pieces: u32,
    /// The Secrets in pennant-content that hold its charts, which the member may read meanwhile.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub archive_secrets: Vec<String>,
}

/// The member's answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MemberDiffStatus {
    /// The generation of the spec that this status is about, or -1 until it is answered.
    #[serde(default)]
    pub observed_generation: i64,
    /// Ready, Reconciling and Stalled. If Ready is false, the member cannot tell.
    #[serde(default)]
    #[schemars(length(max = 8))]
    pub conditions: Vec<Condition>,
    /// The changes: JSON, compressed with gzip, in base64.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = MAX_ANSWER_BYTES * 3 / 2))]
    pub answer: Option<String>,
}

/// What `spec.question` holds. An agent refuses one with a field that it does not know.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Question<Spec> {
    /// The spec of one Work with all that the member would be given, however many Works that would take.
    pub spec: Spec,
    /// The placement would leave the member, under the policy in `spec`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_leaving: bool,
    /// Whoever asks may not see Secrets, so `spec` has stand-ins for their values, made with this key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stand_in_key: Option<String>,
    /// The live placement's manifests come from a Secret, so they may see no value of its objects.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hides_values: bool,
}

/// The name of the MemberDiff with a piece of a question. The first piece has the number 0.
pub fn piece_name(name: &str, number: usize) -> String {
    if number == 0 { name.into() } else { format!("{name}.{number}") }
}
