//! What a MultiClusterQuery asks.

use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::MultiClusterQueryStatus;
use crate::{Amount, Duration, LabelSelector};

/// The question, and the clusters to put it to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "pennant.dev",
    version = "v1alpha1",
    kind = "MultiClusterQuery",
    plural = "multiclusterqueries",
    shortname = "mcq",
    namespaced,
    status = "MultiClusterQueryStatus",
    doc = "One question about Kubernetes objects, answered by every selected member and merged on the hub.",
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Complete","type":"string","jsonPath":".status.conditions[?(@.type==\"Complete\")].status"}"#,
    printcolumn = r#"{"name":"Satisfied","type":"string","jsonPath":".status.conditions[?(@.type==\"Satisfied\")].status"}"#,
    printcolumn = r#"{"name":"Selected","type":"integer","jsonPath":".status.clusters.selected"}"#,
    printcolumn = r#"{"name":"Answered","type":"integer","jsonPath":".status.clusters.answered"}"#,
    printcolumn = r#"{"name":"Total","type":"integer","jsonPath":".status.results[0].total"}"#,
    printcolumn = r#"{"name":"Mode","type":"string","jsonPath":".spec.mode","priority":1}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.pages) || has(self.deleteAfter)",
    "message": "pages are short-lived: set deleteAfter as well",
}]))]
pub struct MultiClusterQuerySpec {
    /// The clusters to ask, by the labels of their ClusterRegistrations and pennant.dev/cluster. Absent: all that
    /// this namespace may see.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_selector: Option<LabelSelector>,
    /// The namespaces to look in on each member. Absent: the query's own. ["*"]: all. Only a query in a fleet
    /// namespace, such as pennant-fleet, may name others than its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "namespaces")]
    pub namespaces: Vec<String>,
    /// Live keeps the answer up to date. Once answers one time, and again when the spec changes.
    #[serde(default)]
    pub mode: Mode,
    /// Any text or whole number. Change it to have a Once query answered again.
    #[serde(default, rename = "runID", skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "text_or_integer")]
    pub run_id: Option<Value>,
    /// How many of the selected clusters the verdict of an expect may do without: a count, or a percentage that is
    /// rounded down. Absent: none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_missing: Option<Amount>,
    /// Deletes the query this long after its creation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delete_after: Option<Duration>,
    /// How often a Live query is evaluated again if it uses now, or reads a resource that cannot be watched. At
    /// least 1s.
    #[serde(default = "default_refresh")]
    pub refresh: Duration,
    /// What to read. Each entry gives one result.
    #[schemars(length(min = 1, max = 16), extend("x-kubernetes-validations" = [{
        "rule": "self.all(a, self.exists_one(b, \
                 (has(a.name) ? a.name : a.resource) == (has(b.name) ? b.name : b.resource)))",
        "message": "two results have the same name: give each entry for the same resource a name of its own",
    }]))]
    pub resources: Vec<ResourceQuery>,
    /// Delivers every matching object in QueryPages beside the query, in place of rows in its status. This is how
    /// kubectl pennant get asks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pages: Option<Pages>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Mode {
    #[default]
    Live,
    Once,
}

/// One resource to read, and what to make of its objects.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResourceQuery {
    /// The resource, in any spelling that kubectl takes: pods, po, Pod, deployments.apps, deployments.v1.apps.
    #[schemars(length(min = 1, max = 320))]
    pub resource: String,
    /// The name of the result, unique within the query. Absent: the resource as it is spelled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 320))]
    pub name: Option<String>,
    /// A cluster that does not serve the resource has no rows, and is no problem.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
    /// Only objects with these labels, written as for kubectl --selector.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 4096))]
    pub label_selector: Option<String>,
    /// Only objects with these fields, written as for kubectl --field-selector.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 4096))]
    pub field_selector: Option<String>,
    /// A CEL expression that gives a list. Each element makes one row, and is seen as item.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 4096))]
    pub for_each: Option<String>,
    /// A CEL condition over object, item, cluster and now. Only rows for which it holds are kept.
    #[serde(default, rename = "where", skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 4096))]
    pub where_: Option<String>,
    /// The cells of each row. Absent: what kubectl get -o wide shows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub columns: Vec<Column>,
    /// Makes one row of all that agree in these columns. cluster, namespace and name may be named too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8), inner(length(min = 1, max = 63)))]
    pub group_by: Vec<String>,
    /// Further cells for each group. Without groupBy, all rows are one group.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub aggregate: Vec<Aggregate>,
    /// The order of the rows, before cluster, namespace and name. Absent: events come newest first, groups largest
    /// first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8))]
    pub order_by: Vec<OrderBy>,
    /// How many rows to show. The total counts all.
    #[serde(default = "default_limit")]
    #[schemars(range(min = 0, max = 1000))]
    pub limit: u32,
    /// A CEL condition over total, groups and clusters (how many answered). The query is Satisfied, and Ready, only
    /// while it holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 4096))]
    pub expect: Option<String>,
}

impl ResourceQuery {
    /// The name of this entry's result.
    pub fn result_name(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.resource)
    }
}

/// One cell of each row.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Column {
    /// The key of the cell.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// A CEL expression over object, item, cluster and now. Where it fails, the cell is null and the result counts
    /// an error.
    #[schemars(length(min = 1, max = 4096))]
    pub expression: String,
}

/// One figure over the rows of a group. Numbers and quantities count by value, and null is skipped.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "[has(self.sum), has(self.min), has(self.max)].exists_one(set, set)",
    "message": "set exactly one of sum, min and max",
}]))]
pub struct Aggregate {
    /// The key of the cell.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// The column to add up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub sum: Option<String>,
    /// The column to take the least value of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub min: Option<String>,
    /// The column to take the greatest value of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub max: Option<String>,
}

/// One step of the order. Numbers, quantities and timestamps sort by value, and null comes last.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OrderBy {
    /// A column, or cluster, namespace or name. For groups: an entry of groupBy or aggregate, or count or clusters.
    #[schemars(length(min = 1, max = 63))]
    pub column: String,
    /// Puts the greatest value first.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub descending: bool,
}

/// What pages hold about each object, besides its namespace and name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pages {
    /// The cells of kubectl get -o wide, as the member rendered them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cells: bool,
    /// The whole object.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub objects: bool,
    /// What these JSONPath expressions find in the object.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(min = 1, max = 512)))]
    pub json_paths: Vec<String>,
}

pub fn default_refresh() -> Duration {
    Duration::from_secs(60)
}

fn default_limit() -> u32 {
    100
}

pub(crate) fn namespaces(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "array",
        "maxItems": 32,
        "items": {
            "type": "string",
            "maxLength": 63,
            "x-kubernetes-validations": [{
                "rule": "self.matches('^([*]|[a-z0-9]([-a-z0-9]*[a-z0-9])?)$')",
                "message": "write the whole name of a namespace, or \"*\" for all",
            }],
        },
    })
}

fn text_or_integer(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"x-kubernetes-int-or-string": true})
}
