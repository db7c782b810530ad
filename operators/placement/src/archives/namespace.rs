//! Brings back `pennant-content` after someone has deleted it.

use pennant_api::names::CONTENT_NAMESPACE;
use pennant_runtime::{Cluster, Error, Result, kinds};
use serde_json::json;

/// Whether [`restore`] may be the cure.
pub fn may_be_lost(error: &Error) -> bool {
    error.is_not_found() || error.is_forbidden()
}

pub async fn restore(hub: &Cluster) -> Result<()> {
    if hub.get(&kinds::NAMESPACE.named("", CONTENT_NAMESPACE)).await?.is_some() {
        return Ok(());
    }
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": CONTENT_NAMESPACE}});
    match hub.create(&kinds::NAMESPACE.all(), &namespace).await {
        Err(error) if !error.is_conflict() => Err(error),
        _ => Ok(()),
    }
}
