//! Step 1: reads the objects and files that a placement names on the hub.
//!
//! Objects are listed live, one kind and namespace at a time, and read again when a watch says that they have changed.
//! So no read comes from a cache that is still filling, and only selected objects take memory.

mod charts;
mod cluster_values_from;
mod collected;
mod exclusions;
mod fetches;
mod files;
mod found;
mod holder;
mod live;
mod lookups;
mod manifests_from;
mod query;
mod reader;
mod reads;
mod refresh;
mod resource_selectors;
mod restore;
mod team_bounds;
pub mod values_from;
mod watches;

pub use collected::{Collected, Gap, Interrupted, Origin, Source};
pub use fetches::Supplier;
pub use found::Found;
pub use live::{LiveReader, hub_id};
pub use lookups::{Listing, Presence, listing, presence};
use pennant_runtime::{Outcome, Result};
pub use query::{Change, Query};
pub use reader::{Reader, Subscription};
pub use reads::Reads;
pub use refresh::Refresh;
pub use restore::{RestoredSources, restore};

use crate::spec::Spec;

/// Reads every kind of source that a spec can name. Each kind is one module, and adds its [`Source`]s here.
///
/// It reads on past a source that is at fault, since the placement keeps its claim on what the others name.
pub async fn collect(reader: &impl Reader, reads: &mut Reads, spec: &Spec) -> Result<Collected> {
    let mut collected = collect_objects(reader, reads, spec).await?;
    let fault = &mut collected.fault;
    collected.charts = note_fault(charts::read(reader, reads, &spec.fields.charts).await, fault)?;
    let cluster_values = cluster_values_from::read(reader, reads, &spec.fields.cluster_values_from).await;
    collected.cluster_values = note_fault(cluster_values, fault)?;
    Ok(collected)
}

/// Without charts and values, so it fetches and stores nothing.
pub async fn collect_objects(reader: &impl Reader, reads: &mut Reads, spec: &Spec) -> Result<Collected> {
    let mut fault = None;
    let selected = resource_selectors::read(reader, reads, &spec.fields.resource_selectors).await;
    let selected = note_fault(selected, &mut fault)?;
    let mut sources = selected.sources;
    sources.push(Source { origin: Origin::Manifests, objects: spec.inline.clone() });
    for entry in &spec.fields.manifests_from {
        sources.extend(note_fault(manifests_from::read(reader, reads, entry).await, &mut fault)?);
    }
    note_fault(team_bounds::check_objects(reader, reads, &sources).await, &mut fault)?;
    Ok(Collected {
        sources,
        charts: Vec::new(),
        cluster_values: Vec::new(),
        fault,
        gaps: selected.gaps,
        excluded: selected.excluded,
        catalog: selected.catalog,
    })
}

fn note_fault<T: Default>(read: Result<T, Interrupted>, first_fault: &mut Option<Outcome>) -> Result<T> {
    match read {
        Ok(found) => Ok(found),
        Err(Interrupted::Held(fault)) => {
            first_fault.get_or_insert(fault);
            Ok(T::default())
        }
        Err(Interrupted::Failed(error)) => Err(error),
    }
}
