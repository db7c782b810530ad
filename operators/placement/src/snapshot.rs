//! A revision's content in the form in which the history keeps it. It holds nothing of a Secret that is copied from the
//! hub or read for values: those are read again, so that a revoked password stays revoked.

use pennant_api::{placement::PlacementSpec, work::Archive};
use pennant_chart::archive;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::chart::ValuesFile;

/// Later hubs read what earlier ones have kept, so a new field needs a default.
#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    /// Only the fields that shape the content.
    pub spec: PlacementSpec,
    pub objects: Vec<KeptObject>,
    /// In the order of `spec.charts`.
    pub charts: Vec<KeptChart>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum KeptObject {
    Manifest(Box<RawValue>),
    /// Found by a resource selector.
    Copy(Box<RawValue>),
    HubSecret {
        namespace: String,
        name: String,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KeptChart {
    pub archive: Archive,
    pub values_files: Vec<ValuesFile>,
}

/// A snapshot as JSON, and its SHA-256.
pub struct Encoded {
    pub digest: String,
    pub json: Vec<u8>,
}

impl Snapshot {
    pub fn encode(&self) -> Encoded {
        let json = serde_json::to_vec(self).unwrap_or_default();
        Encoded { digest: archive::digest(&json), json }
    }

    /// `None` if it is not what was kept under that digest.
    pub fn decode(digest: &str, json: &[u8]) -> Option<Self> {
        if archive::digest(json) == digest { serde_json::from_slice(json).ok() } else { None }
    }
}
