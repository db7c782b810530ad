//! Deletes the archives that no placement and no Work has referred to for a while.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use pennant_api::placement::PlacementStatus;

use super::{piece, store::Store, uses::Uses};
use crate::placement_caches::PlacementCaches;

const PERIOD: Duration = Duration::from_secs(5);
/// How many sweeps in a row must find a piece unused. A cache that lags, or a Work that is being replaced, is over by then.
const SWEEPS: u32 = 3;

/// It reads only caches until there is something to delete.
pub async fn run(store: Arc<Store>, placements: PlacementCaches, uses: Uses) {
    // By UID.
    let mut unused_for = HashMap::<Arc<String>, u32>::new();
    loop {
        tokio::time::sleep(PERIOD).await;
        let earlier = std::mem::take(&mut unused_for);
        let Some(unheld) = store.unheld().filter(|unheld| !unheld.is_empty()) else { continue };
        if !placements.are_complete() || !uses.is_current() {
            continue;
        }
        let placements = placements.values();
        let pinned: HashSet<_> = placements.iter().flat_map(|placement| stems(&placement.status)).collect();
        let uses = uses.values();
        let named: HashSet<_> = uses.iter().flat_map(|secrets| secrets.iter()).collect();
        for (name, uid) in unheld {
            if named.contains(&name) || piece::parse(&name).is_some_and(|(stem, _)| pinned.contains(stem)) {
                continue;
            }
            let sweeps = earlier.get(&uid).map_or(1, |sweeps| sweeps.saturating_add(1));
            if sweeps >= SWEEPS
                && let Err(error) = store.delete(&name, &uid).await
            {
                tracing::warn!(%error, "cannot remove unused content; trying again");
            }
            unused_for.insert(uid, sweeps);
        }
    }
}

/// Of the charts that a placement keeps to, and of all that its history needs.
fn stems(status: &PlacementStatus) -> impl Iterator<Item = String> {
    let earlier_charts = status.history.iter().flat_map(|entry| &entry.archives);
    let charts = status.charts.iter().map(|chart| &chart.digest).chain(earlier_charts);
    let revisions = status.history.iter().flat_map(|entry| &entry.content);
    let charts = charts.map(|digest| piece::stem(piece::CHART, digest));
    charts.chain(revisions.map(|digest| piece::stem(piece::REVISION, digest)))
}
