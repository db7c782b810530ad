//! Lists what `pennant status` shows, as far as the user may.

use anyhow::Context;
use futures::StreamExt;
use pennant_api::names::PLACEMENT_LABEL;
use pennant_runtime::{Cluster, Error, Path, Rendering, Watch, kinds, watch::Event};
use serde_json::Value;

use super::rollout::Delivered;

/// The objects, or `None` if the kind is not served.
pub async fn list(hub: &Cluster, collection: Path) -> anyhow::Result<Option<Vec<Value>>> {
    let items = match hub.list(&collection, Rendering::Objects).await {
        Err(error) if error.is_not_found() => return Ok(None),
        items => items.context("cannot read the hub")?,
    };
    Ok(Some(items.iter().map(|item| item.decode()).collect::<Result<_, _>>()?))
}

pub fn is_forbidden<T>(result: &anyhow::Result<T>) -> bool {
    result.as_ref().is_err_and(|error| error.downcast_ref().is_some_and(Error::is_forbidden))
}

/// Somebody may be allowed to see clusters and not what is delivered to them.
pub fn optional(listed: anyhow::Result<Option<Vec<Value>>>, what: &str) -> Option<Vec<Value>> {
    listed.inspect_err(|error| eprintln!("warning: {what} are left out: {error:#}")).ok().map(Option::unwrap_or_default)
}

/// A placement's Works. A page is in memory at once, and a Work may weigh a megabyte.
pub fn watch_works(hub: &Cluster, placement: &str) -> Watch {
    Watch::new(hub, kinds::WORK.all().labelled(format!("{PLACEMENT_LABEL}={placement}"))).page_size(50)
}

/// `None` if the user may not list Works.
pub async fn works_of(hub: &Cluster, placement: &str) -> anyhow::Result<Option<Vec<Delivered>>> {
    let mut events = watch_works(hub, placement).events();
    let mut works = Vec::new();
    loop {
        match events.next().await {
            Some(Event::Restarted { .. }) => works.clear(),
            Some(Event::Applied(item)) => works.extend(Delivered::of(&item)),
            Some(Event::Failed(error)) if error.is_forbidden() => return Ok(None),
            Some(Event::Failed(error)) => return Err(error).context("cannot read the hub"),
            Some(Event::Synced) | None => return Ok(Some(works)),
            Some(Event::Columns(_) | Event::Deleted(_)) => {}
        }
    }
}
