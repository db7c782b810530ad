//! Puts one query to the fleet, and waits for the members' lists.

use std::time::Duration;

use anyhow::ensure;
use pennant_api::query::Mode;
use pennant_runtime::Cluster;
use tokio::time::{Instant, timeout_at};

use super::{
    collect::{Collector, Update},
    hub_query::HubQuery,
    progress::Progress,
    request::Request,
    timeout::Timeout,
};

/// The query is still open, so that a watch can go on.
pub async fn ask(hub: &Cluster, request: &Request, silence: Duration) -> anyhow::Result<(HubQuery, Collector)> {
    let mut query = HubQuery::open(hub, request).await?;
    match collect(&mut query, silence, request.spec.mode).await {
        Ok(collector) => Ok((query, collector)),
        Err(error) => {
            query.close().await;
            Err(error)
        }
    }
}

/// Reads until every cluster has sent its list or failed, or until the time is up.
async fn collect(query: &mut HubQuery, silence: Duration, mode: Mode) -> anyhow::Result<Collector> {
    let mut collector = Collector::default();
    let mut progress = Progress::start();
    let mut timeout = Timeout::new(silence, Instant::now());
    // `timeout_at` alone never fires while there is always something to read.
    while !collector.is_done() && !timeout.is_over(Instant::now()) {
        let Ok(update) = timeout_at(timeout.deadline(), query.next()).await else { break };
        let update = update?;
        if matches!(update, Update::Page(_)) {
            timeout.page_came(Instant::now());
        }
        collector.apply(update)?;
        progress.show(collector.counts());
    }
    ensure!(collector.has_status() || mode == Mode::Live, "{}", query.explain_silence(silence));
    Ok(collector)
}
