//! AppliedWork, and the admission policy that keeps its deletion from cascading.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Identifier, Origin};
use crate::{Condition, names::WORK_GROUP};

/// The Work that this record belongs to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "multicluster.x-k8s.io",
    version = "v1alpha1",
    kind = "AppliedWork",
    status = "AppliedWorkStatus",
    derive = "PartialEq",
    doc = "A member's record of the objects that one Work manages, and their owner. The agent writes it.",
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct AppliedWorkSpec {
    /// The Work's name.
    pub work_name: String,
    /// The Work's namespace on the hub.
    pub work_namespace: String,
}

/// What the Work manages on this member.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AppliedWorkStatus {
    /// The generation of the spec that this status is about.
    #[serde(default)]
    pub observed_generation: i64,
    /// Ready, Reconciling and Stalled: whether the Work's manifests are applied.
    #[serde(default)]
    pub conditions: Vec<Condition>,
    /// The UID of the Work that was last applied.
    #[serde(default, rename = "workUID", skip_serializing_if = "Option::is_none")]
    pub work_uid: Option<String>,
    /// The generation of that Work. A lower one on the hub means that the hub was restored from a backup.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub work_generation: Option<i64>,
    /// The generation at which the hub was found rewound. Nothing is applied until the Work has another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rewound_to: Option<i64>,
    /// The delivery since which objects wait to be pruned: a Work's generation, or a placement's time of delivery.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pruning_since: Option<i64>,
    /// The manifests that could not be applied. Those that are older than pruningSince hold no pruning up.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refusals: Vec<Refusal>,
    /// The objects.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub applied_resources: Vec<AppliedResource>,
}

/// One managed object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AppliedResource {
    #[serde(flatten)]
    pub identifier: Identifier,
    /// The object's UID. Absent while it is about to be created.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// Created if a Work made the object, Adopted if it was there before. With a UID, absent means Adopted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// The field manager that gets the object's fields back when it is released.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous_manager: Option<PreviousManager>,
    /// A digest of the manifest as it was last applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manifest_digest: Option<String>,
    /// A digest of the object's applied fields as they were then. Another value on the object means drift.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object_digest: Option<String>,
    /// How a Job ended: Complete or Failed. It is not run again once its time to live has removed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finished: Option<String>,
    /// The ConfigMaps and Secrets that its pods may use, as KIND/NAME: those in its manifest, and during a rollout
    /// those of the earlier ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uses: Vec<String>,
}

/// A manifest that could not be applied.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Refusal {
    /// A digest of the manifest and its namespace.
    pub manifest: String,
    /// The delivery in which it first failed, counted as pruningSince is.
    pub since: i64,
}

/// A field manager that applied an object before Pennant did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PreviousManager {
    /// The manager's name, such as helm.
    pub name: String,
    /// Apply or Update.
    pub operation: String,
}

/// The ValidatingAdmissionPolicy and its binding, in that order. Every member needs both.
pub fn admission_policy() -> [Value; 2] {
    const NAME: &str = "pennant-appliedwork-orphan";
    let orphans = |object| format!("has({object}.metadata.finalizers) && 'orphan' in {object}.metadata.finalizers");
    let policy = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingAdmissionPolicy",
        "metadata": {"name": NAME},
        "spec": {
            "failurePolicy": "Fail",
            "matchConstraints": {"resourceRules": [{
                "apiGroups": [WORK_GROUP],
                "apiVersions": ["*"],
                "operations": ["DELETE", "UPDATE"],
                "resources": ["appliedworks"],
            }]},
            "validations": [
                {
                    "expression": "request.operation != 'DELETE' || \
                        (has(request.options.propagationPolicy) && request.options.propagationPolicy == 'Orphan')",
                    "message": "this would delete every object of the Work; add --cascade=orphan to keep them running",
                },
                {
                    "expression": format!(
                        "request.operation != 'UPDATE' || has(oldObject.metadata.deletionTimestamp) || !({}) || ({})",
                        orphans("oldObject"),
                        orphans("object"),
                    ),
                    "message": "the orphan finalizer protects the Work's objects; to remove the AppliedWork, delete it with --cascade=orphan",
                },
            ],
        },
    });
    let binding = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingAdmissionPolicyBinding",
        "metadata": {"name": NAME},
        "spec": {"policyName": NAME, "validationActions": ["Deny"]},
    });
    [policy, binding]
}
