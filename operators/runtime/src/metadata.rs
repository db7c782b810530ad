//! An object's metadata, as far as any operator reads it.

use chrono::{DateTime, TimeDelta, Utc};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use pennant_api::{
    Labels,
    names::{FIELD_MANAGER, ORPHAN_FINALIZER},
};
use serde::Deserialize;

use crate::{
    Cluster, Item, Path, Rendering, Result,
    cluster::{Call, absent_if_not_found},
};

/// The garbage collector has had its turn at an orphaning deletion by then.
const ORPHANED_WITHIN: TimeDelta = TimeDelta::seconds(5);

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
    pub manager: String,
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

    /// When a user last changed the object, to the second.
    pub fn edited_at(&self) -> DateTime<Utc> {
        let is_edit = |write: &&FieldsEntry| write.subresource.is_empty() && write.manager != FIELD_MANAGER;
        self.managed_fields
            .iter()
            .filter(is_edit)
            .filter_map(|write| write.time)
            .fold(self.creation_timestamp, Ord::max)
    }

    /// The finalizers once Pennant has finished with a deleted object. The garbage collector may not remove its own
    /// before that, and if it was refused for long, its next try is minutes away.
    pub fn finalizers_after(&self, own: &str, now: DateTime<Utc>) -> Vec<String> {
        let is_overdue = self.deletion_timestamp.is_some_and(|deleted| now - deleted > ORPHANED_WITHIN);
        let stays = |finalizer: &&String| *finalizer != own && !(is_overdue && *finalizer == ORPHAN_FINALIZER);
        self.finalizers.iter().filter(stays).cloned().collect()
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == name)
    }
}
