//! Passes a freeze, and its end, on to a placement's Works. It needs no valid spec and no source, so it comes first.

use std::{collections::BTreeSet, mem::take};

use futures::StreamExt;

use super::{environment::Environment, state::PlacementState};
use crate::{clock::Millis, placement::Placement, write::freeze};

const CONCURRENCY: usize = 16;
const RETRY: Millis = 5000;

/// Looks at the clusters that have changed, or at all of them. Returns when to try again what has failed.
pub async fn update(
    hub: &impl Environment,
    placement: &Placement,
    state: &mut PlacementState,
    looks_at_all: bool,
) -> Option<Millis> {
    let failed = take(&mut state.failed_freezes);
    let members = if looks_at_all {
        hub.members()
    } else {
        failed.union(&state.changed_clusters).filter_map(|cluster| hub.member(cluster)).collect()
    };
    let mut writes = Vec::new();
    for member in members {
        for work in hub.works_for(&member.name) {
            if work.placement == placement.key && freeze::is_due(&member, &work) {
                let member = member.clone();
                writes.push(Box::pin(async move {
                    let error = freeze::carry_out(hub.writer(), placement, &member, &work).await.err()?;
                    if !error.is_conflict() {
                        tracing::warn!(%error, "cannot pass a freeze, or its end, on to a Work");
                    }
                    Some(member.name.clone())
                }));
            }
        }
    }
    let results: Vec<_> = futures::stream::iter(writes).buffer_unordered(CONCURRENCY).collect().await;
    state.failed_freezes = results.into_iter().flatten().collect::<BTreeSet<_>>();
    if state.failed_freezes.is_empty() { None } else { Some(hub.now().millis() + RETRY) }
}
