//! Reads what Works refer to in the hub's namespace `pennant-content`: charts, and shared manifests.

use k8s_openapi::api::core::v1::Secret;
use pennant_api::{
    names::CONTENT_NAMESPACE,
    work::{ARCHIVE_KEY, Archive, SharedManifests},
};
use pennant_manifest::shared;
use serde_json::Value;

use crate::{Cluster, Result, kinds, packed::Packed, text};

/// `None` if there is no such Secret, or it holds no piece.
pub async fn piece(hub: &Cluster, name: &str) -> Result<Option<Vec<u8>>> {
    let secret = hub.get(&kinds::SECRET.named(CONTENT_NAMESPACE, name)).await?;
    Ok(secret.and_then(|secret| Some(secret.decode::<Secret>().ok()?.data?.remove(ARCHIVE_KEY)?.0)))
}

/// The pieces in order, or why they cannot be had.
pub async fn download(hub: &Cluster, archive: &Archive) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    for name in &archive.secrets {
        let piece = piece(hub, name).await.map_err(|error| error.cause.to_string())?;
        bytes.extend(piece.ok_or_else(|| format!("Secret {CONTENT_NAMESPACE}/{name} is missing"))?);
    }
    Ok(bytes)
}

pub async fn manifests(hub: &Cluster, shared: &SharedManifests) -> Result<Vec<Value>, String> {
    // A placement with only charts need not wait for the right to read that.
    if let Ok(none) = shared::combine(b"[]", shared) {
        return Ok(none);
    }
    unpack_manifests(download(hub, &shared.archive).await?, shared)
}

/// One cluster's manifests, from the pieces of their archive.
pub fn unpack_manifests(pieces: Vec<u8>, shared: &SharedManifests) -> Result<Vec<Value>, String> {
    let json = Packed::from(pieces).unpack(shared::MAX_BYTES).map_err(|error| error.to_string());
    json.and_then(|json| shared::combine(&json, shared)).map_err(|cause| {
        let secrets = text::list(&shared.archive.secrets, 3);
        format!("{cause}; delete Secret {CONTENT_NAMESPACE}/{secrets} on the hub, to have them stored anew")
    })
}
