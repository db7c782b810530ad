//! Finds the placement that a command names.

use anyhow::{Context, anyhow};
use pennant_api::placement::PlacementStatus;
use pennant_runtime::{Cluster, Item, Rendering, kinds, text};
use serde::Deserialize;

use crate::membership::NO_HUB;

pub async fn find(hub: &Cluster, name: &str) -> anyhow::Result<Item> {
    if let Some(placement) = hub.get(&kinds::PLACEMENT.named("", name)).await.context("cannot read the hub")? {
        return Ok(placement);
    }
    let placements = match hub.list(&kinds::PLACEMENT.all(), Rendering::Metadata).await {
        Err(error) if error.is_not_found() => return Err(anyhow!(NO_HUB)),
        listed => listed.unwrap_or_default(),
    };
    Err(match text::nearest(name, placements.iter().map(|placement| placement.key.name.as_str())) {
        Some(meant) => anyhow!("the hub has no placement {name}; did you mean {meant}?"),
        None => anyhow!("the hub has no placement {name}; see `kubectl get crp`"),
    })
}

pub fn status(placement: &Item) -> anyhow::Result<PlacementStatus> {
    #[derive(Deserialize)]
    struct Stored {
        #[serde(default)]
        status: PlacementStatus,
    }
    Ok(placement.decode::<Stored>()?.status)
}
