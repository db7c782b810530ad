//! The writes that a plan can order for a Work's objects, and their results.

use std::sync::Arc;

use pennant_api::Reason;
use pennant_manifest::tracking;
use pennant_runtime::{Item, Key, Kind, Result};
use serde_json::{Value, json};

use super::{
    desired::DesiredObject,
    field_managers::{self, Reach},
    observed::Watched,
    owners::Owner,
    recreation,
    summary::Summary,
};

/// No object has this version. An apply that carries it conflicts with any object that exists, and creates one that
/// does not, which saves asking first.
pub const NO_VERSION: &str = "1";

/// A server-side apply of one manifest.
pub struct Apply {
    pub desired: Arc<DesiredObject>,
    /// The AppliedWorks that own the object afterwards.
    pub owners: Vec<Owner>,
    pub precondition: Precondition,
}

pub enum Precondition {
    /// The object does not exist.
    Absent,
    /// The object is exactly the version that was read, so that nothing removed since can come back.
    Unchanged { live: Arc<Value>, reach: Reach },
    /// That version of the object is deleted first.
    Deleted { live: Arc<Value> },
    /// This would also overwrite an object that has appeared since it was found absent.
    None,
}

/// What is sent for an [`Apply`].
pub struct ApplyRequest {
    /// Comes before the apply, which then carries the version that this leaves.
    pub migration: Option<Migration>,
    pub object: Value,
}

/// A change of `managedFields` that gives Pennant the fields which the apply must be able to remove.
pub struct Migration {
    pub managed_fields: Value,
    /// What is put back if the apply fails, so that a failed takeover leaves the old tool in charge.
    pub undo: Option<Value>,
}

impl Apply {
    /// Built only when its turn comes, since a JSON value takes many times the size of its text.
    pub fn request(&self) -> ApplyRequest {
        let mut object = match &self.precondition {
            Precondition::Unchanged { live, .. } => self.desired.body(Some(live)),
            Precondition::Deleted { live } => recreation::successor(&self.desired, live),
            Precondition::Absent | Precondition::None => self.desired.body(None),
        };
        object["metadata"]["ownerReferences"] = self.owners.iter().map(|owner| json!(owner.reference())).collect();
        let mut migration = None;
        match &self.precondition {
            Precondition::Absent | Precondition::Deleted { .. } => {
                object["metadata"]["resourceVersion"] = json!(NO_VERSION)
            }
            Precondition::Unchanged { live, reach } => {
                migration = Migration::of(&self.desired, live, &object, *reach);
                object["metadata"]["uid"] = live["metadata"]["uid"].clone();
                object["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
            }
            Precondition::None => {}
        }
        ApplyRequest { migration, object }
    }
}

impl Migration {
    fn of(desired: &DesiredObject, live: &Value, wanted: &Value, reach: Reach) -> Option<Self> {
        let mut cleared = desired.filled_by_others(live, wanted);
        // These go only here, so that a dry run does not count them as a change to the object.
        if reach == Reach::Takeover {
            cleared.extend(tracking::gitops_marks(live));
        }
        let managed_fields = field_managers::migrated(live, wanted, reach, &cleared)?.into();
        let undo = match reach {
            Reach::Takeover => Some(live["metadata"]["managedFields"].clone()),
            Reach::Drift => None,
        };
        Some(Self { managed_fields, undo })
    }
}

#[derive(Default)]
pub struct ApplyResponse {
    /// `None` if nothing was sent, because the AppliedWork had begun to go.
    pub result: Option<Result<Written>>,
    /// The object was deleted to be created anew, whatever came of the creation.
    pub has_deleted: bool,
    pub watched: Watched,
}

/// An object as a write left it.
pub struct Written {
    pub item: Item,
    pub summary: Arc<Summary>,
}

/// Deletes or releases one object. It is conditional on the version that was judged, so two Works that leave the object
/// at once cannot both leave it to the other.
pub struct Remove {
    pub kind: Kind,
    pub key: Key,
    pub request: RemoveRequest,
}

pub enum RemoveRequest {
    Delete { uid: String, resource_version: String },
    MergePatch(Value),
}

/// Something to make known, which takes no waiting and cannot fail.
#[derive(Debug, PartialEq, Eq)]
pub enum Notice {
    /// An Event on the Work.
    Event { reason: Reason, message: String },
    /// For the metric.
    DriftRepaired,
    /// What discovery has said of this group version may no longer hold.
    StaleDiscovery { api_version: String },
}
