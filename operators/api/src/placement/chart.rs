//! The Helm charts of a placement: where each comes from, and its values.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{content::SourceKind, explicit};
use crate::{
    Duration, LabelSelector,
    schema::is_default,
    work::{Crds, RELEASE_NAME},
};

/// A chart, which each member renders as helm install would there.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Chart {
    /// The release's name.
    #[schemars(length(max = 53), pattern(RELEASE_NAME))]
    pub name: String,
    /// The release's namespace. Without it, spec.defaultNamespace, or else "default".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub namespace: Option<String>,
    /// Create the namespace if it is missing. It is never deleted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub create_namespace: bool,
    /// Where the hub gets the chart.
    pub source: ChartSource,
    /// ConfigMaps and Secrets on the hub that hold values. They are merged in order, before values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub values_from: Vec<ValuesSource>,
    /// Values, as in a file for helm -f. In their texts, $(cluster.…) is replaced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::schema::any_object")]
    pub values: Option<Value>,
    /// Values for some clusters, merged last and in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub overrides: Vec<ValuesOverride>,
    /// What becomes of the chart's crds/ folder: Apply, the default, or Skip. Its CRDs are never deleted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub crds: Crds,
    /// Run post- hooks once the objects are available, and not as soon as they are applied.
    #[serde(default, skip_serializing_if = "is_default")]
    pub wait: bool,
    /// Run the chart's test hooks after each change. A cluster is available only once they pass.
    #[serde(default, skip_serializing_if = "is_default")]
    pub test: bool,
    /// How long one hook may take. Without it, 5m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hook_timeout: Option<Duration>,
}

/// One of: repo with chart and version, url, or from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "[has(self.repo), has(self.url), has(self.from)].exists_one(given, given)",
        "message": "give exactly one of repo, url and from",
    },
    {
        "rule": "has(self.chart) == has(self.repo) && has(self.version) == has(self.repo)",
        "message": "give chart and version with repo, and only with repo; version: \"*\" follows the newest",
    },
]))]
pub struct ChartSource {
    /// A chart repository (https://, http://), or a registry (oci://HOST/PATH) without the chart's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048), pattern(r"^(https?|oci)://"))]
    pub repo: Option<String>,
    /// The chart's name in repo.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub chart: Option<String>,
    /// An exact version, which is fetched once, or a range such as 1.16.x.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub version: Option<String>,
    /// How often a range is looked up. Without it, 10m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interval: Option<Duration>,
    /// The registry has no TLS.
    #[serde(default, rename = "plainHTTP", skip_serializing_if = "is_default")]
    pub plain_http: bool,
    /// The address of a packaged chart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048), pattern(r"^https?://"))]
    pub url: Option<String>,
    /// A ConfigMap or Secret on the hub that holds a packaged chart, as pennant pack --chart prints it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<ArchiveSource>,
    /// A Secret on the hub with username and password, or .dockerconfigjson, and perhaps ca.crt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<SecretRef>,
    /// Refuse any other content: sha256: and 64 hexadecimal digits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 71), pattern(r"^sha256:[0-9a-f]{64}$"))]
    pub digest: Option<String>,
}

/// A ConfigMap or Secret that holds a packaged chart.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ArchiveSource {
    /// ConfigMap or Secret.
    pub kind: SourceKind,
    /// Its namespace on the hub.
    #[schemars(length(max = 63), pattern(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub namespace: String,
    /// Its name.
    #[schemars(length(max = 253), pattern(r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
    /// The key. It may be left out if there is only one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub key: Option<String>,
}

/// A Secret on the hub.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SecretRef {
    /// Its namespace.
    #[schemars(length(max = 63), pattern(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub namespace: String,
    /// Its name.
    #[schemars(length(max = 253), pattern(r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
}

/// One key of a ConfigMap or Secret: a file of values, or one value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ValuesSource {
    /// ConfigMap or Secret.
    pub kind: SourceKind,
    /// Its namespace on the hub.
    #[schemars(length(max = 63), pattern(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub namespace: String,
    /// Its name.
    #[schemars(length(max = 253), pattern(r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
    /// The key. Without it, values.yaml.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub key: Option<String>,
    /// Put the key's content, as text, at this path of the values, such as auth.password.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub target_path: Option<String>,
    /// Go on without it if the object or the key is missing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub optional: bool,
}

/// Values for some clusters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ValuesOverride {
    /// The clusters that get them.
    #[schemars(transform = explicit)]
    pub cluster_selector: LabelSelector,
    /// The values. In their texts, $(cluster.…) is replaced.
    #[schemars(schema_with = "crate::schema::any_object")]
    pub values: Value,
}

/// The archive that the hub has fetched for a chart, and keeps to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChartStatus {
    /// The release's name.
    pub name: String,
    /// The chart's version.
    pub version: String,
    /// The SHA-256 of the packaged chart.
    pub digest: String,
    /// A hash of the source that it came from. The hub fetches again when the spec names another.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub source: String,
}
