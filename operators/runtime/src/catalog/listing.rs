//! The answers of aggregated discovery. Go writes an empty list as null, which kube's types for them refuse.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::core::discovery::v2::{ACCEPT_AGGREGATED_DISCOVERY_V2, GroupVersionKind};
use serde::Deserialize;

use crate::{Cluster, Path, Result, cluster::Call, error::Cause};

#[derive(Deserialize)]
struct Groups {
    items: Option<Vec<Group>>,
}

#[derive(Deserialize)]
pub struct Group {
    pub metadata: Option<ObjectMeta>,
    pub versions: Option<Vec<Version>>,
}

#[derive(Deserialize)]
pub struct Version {
    pub version: Option<String>,
    pub resources: Option<Vec<Resource>>,
    pub freshness: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Resource {
    pub resource: Option<String>,
    pub response_kind: Option<GroupVersionKind>,
    pub scope: Option<String>,
    pub singular_resource: Option<String>,
    pub verbs: Option<Vec<String>>,
    pub short_names: Option<Vec<String>>,
    pub categories: Option<Vec<String>>,
}

/// The groups under `/api` or `/apis`.
pub async fn read(cluster: &Cluster, root: &'static str) -> Result<Vec<Group>> {
    let path = Path::fixed(root);
    let call = Call::get(&path, ACCEPT_AGGREGATED_DISCOVERY_V2);
    let body = cluster.call(&call).await?;
    let groups: Groups = serde_json::from_slice(&body).map_err(|error| call.failed(Cause::malformed(error)))?;
    Ok(groups.items.unwrap_or_default())
}
