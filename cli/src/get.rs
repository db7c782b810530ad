//! `pennant get`: kubectl's tables for the whole fleet, through a short-lived query that asks for pages.

mod args;
mod collect;
mod format;
mod hub_query;
mod print;
mod progress;
mod request;
mod table;
mod timeout;

use std::{process::ExitCode, time::Duration};

use anyhow::{bail, ensure};
pub use args::Args;
use tokio::time::{Instant, timeout_at};

use self::{
    collect::Collector,
    hub_query::{HubQuery, Update},
    print::Printer,
    progress::Progress,
    request::Request,
    timeout::Timeout,
};
use crate::connection::Connection;

/// The exit status when rows may be missing because a cluster is.
const CLUSTERS_MISSING: u8 = 3;
/// How long a watch holds back its first table for a silent cluster, whose rows can still follow.
const FIRST_TABLE_WAIT: Duration = Duration::from_secs(5);

pub async fn run(connection: &Connection, args: Args) -> anyhow::Result<ExitCode> {
    let hub = connection.connect().await?;
    let request = Request::new(&args, &hub.config.default_namespace)?;
    let mut query = HubQuery::open(&hub.cluster, &request).await?;
    let mut printer = Printer::new(&args, &request);
    let silence = if args.watch { args.timeout.get().min(FIRST_TABLE_WAIT) } else { args.timeout.get() };
    let mut collector = Collector::default();
    let mut result = collect(&mut query, &mut collector, silence, args.watch).await;
    if args.watch && result.is_ok() {
        result = follow(&mut query, &mut collector, &mut printer).await;
    }
    // Printing can wait on a pager for as long as it likes once the hub is rid of the query.
    query.close().await;
    result?;

    let rows = collector.take_rows();
    let has_rows = !rows.is_empty();
    printer.list(rows)?;
    let missing = collector.missing();
    let errors = collector.errors();
    for warning in missing.iter().chain(&errors) {
        eprintln!("warning: {warning}");
    }
    if !missing.is_empty() {
        return Ok(ExitCode::from(CLUSTERS_MISSING));
    }
    if has_rows {
        return Ok(ExitCode::SUCCESS);
    }
    ensure!(
        errors.is_empty(),
        "no object matches, but --where failed on some; use has() or .? for a field that may be absent"
    );
    match &request.name {
        Some(name) => bail!("{} {name:?} not found in any selected cluster", request.resources.join(",")),
        None if args.all_namespaces || !collector.is_namespaced() => eprintln!("No resources found"),
        None => eprintln!("No resources found in {} namespace.", request.namespace),
    }
    Ok(ExitCode::SUCCESS)
}

/// Reads until every cluster has sent its list or failed, or until the time is up.
async fn collect(
    query: &mut HubQuery,
    collector: &mut Collector,
    silence: Duration,
    watch: bool,
) -> anyhow::Result<()> {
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
    ensure!(collector.has_status() || watch, "{}", query.explain_silence(silence));
    Ok(())
}

/// Prints what there is, and then each change. Ends only with an error, such as a closed pipe.
async fn follow(query: &mut HubQuery, collector: &mut Collector, printer: &mut Printer) -> anyhow::Result<()> {
    let mut shown = Vec::new();
    loop {
        printer.changes(collector.take_rows())?;
        let mut warnings = [collector.missing(), collector.errors()].concat();
        if !collector.has_status() {
            warnings.push(query.explain_silence(FIRST_TABLE_WAIT));
        }
        for warning in &warnings {
            if !shown.contains(warning) {
                eprintln!("warning: {warning}");
            }
        }
        shown = warnings;
        collector.apply(query.next().await?)?;
    }
}
