//! An object's metadata, as far as any operator reads it.

use chrono::{DateTime, Utc};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use pennant_api::Labels;
use serde::Deserialize;

use crate::{
    Cluster, Item, Path, Rendering, Result,
    cluster::{Call, absent_if_not_found},
};

/// Unlike `ObjectMeta`, this skips the field sets in `managedFields`, which are often most of an object.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub uid: String,
    pub generation: i64,
    pub creation_timestamp: DateTime<Utc>,
    pub deletion_timestamp: Option<DateTime<Utc>>,
    pub labels: Labels,
    pub annotations: Labels,
    pub finalizers: Vec<String>,
    pub owner_references: Vec<OwnerReference>,
    pub managed_fields: Vec<FieldsEntry>,
}

/// An entry of `managedFields`, without its fields.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct FieldsEntry {
    pub subresource: String,
    pub time: Option<DateTime<Utc>>,
}

impl Metadata {
    pub fn of(item: &Item) -> Result<Self> {
        #[derive(Deserialize)]
        struct Object {
            metadata: Metadata,
        }
        item.decode().map(|Object { metadata }| metadata)
    }

    /// Reads one object's metadata live.
    pub async fn read(cluster: &Cluster, path: &Path) -> Result<Option<Self>> {
        let item = absent_if_not_found(cluster.item(Call::get(path, Rendering::Metadata.accept(false))).await)?;
        item.as_ref().map(Self::of).transpose()
    }

    pub fn is_terminating(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == name)
    }
}
