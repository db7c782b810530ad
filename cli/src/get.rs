//! `pennant get`: kubectl's tables for the whole fleet, through a short-lived query that asks for pages.

mod args;
mod asking;
mod categories;
mod collect;
mod format;
mod hub_query;
mod print;
mod progress;
mod request;
mod table;
mod template;
mod timeout;
mod wanted;

use std::{process::ExitCode, time::Duration};

use anyhow::{bail, ensure};
pub use args::Args;
use pennant_api::query::ProblemReason;
use pennant_runtime::{Cluster, text};

use self::{
    categories::Categories,
    collect::{Collector, Missing, Row},
    hub_query::HubQuery,
    print::Printer,
    request::{MOST_RESOURCES, Request},
    wanted::Wanted,
};
use crate::connection::Connection;

/// The exit status when rows may be missing because a cluster is.
pub const CLUSTERS_MISSING: u8 = 3;
/// How long a watch holds back its first table for a silent cluster, whose rows can still follow.
const FIRST_TABLE_WAIT: Duration = Duration::from_secs(5);

/// `earlier_namespace` is that of a `-n` before the subcommand.
pub async fn run(
    connection: &Connection,
    mut args: Args,
    earlier_namespace: Option<String>,
) -> anyhow::Result<ExitCode> {
    args.namespace = args.namespace.or(earlier_namespace);
    let named = wanted::named(&args.resources, &args.names)?;
    let asked = wanted::resources(&args.resources, &named)?;
    let hub = connection.connect().await?;
    let request = Request::new(&args, &hub.config.default_namespace)?;
    let (wanted, mut answer) = ask_with_categories(&hub.cluster, &args, &request, &asked).await?;

    let mut printer = Printer::new(&args, &wanted, answer.several_clusters);
    if let Some((mut query, mut collector)) = answer.open.take() {
        let result = follow(&mut query, &mut collector, &mut printer, &args, &wanted).await;
        query.close().await;
        return result;
    }
    let rows = wanted::select(&wanted, answer.rows);
    let has_rows = !rows.is_empty();
    let absent: Vec<_> = named.iter().filter(|named| !named.is_among(&wanted, &rows)).collect();
    printer.list(rows)?;
    for warning in answer.missing.iter().map(|missing| &missing.text).chain(&answer.errors) {
        eprintln!("warning: {warning}");
    }
    if answer.missing.iter().any(|missing| !is_excused(missing, &args, &wanted)) {
        return Ok(ExitCode::from(CLUSTERS_MISSING));
    }
    ensure!(
        has_rows || answer.errors.is_empty(),
        "no object matches, but --where failed on some; use has() or .? for a field that may be absent"
    );
    if !absent.is_empty() {
        let absent = absent.iter().map(|named| format!("{} {:?}", named.resources, named.name));
        bail!("{} not found in any selected cluster", text::list(absent, 20));
    }
    match (has_rows, args.all_namespaces || !answer.is_namespaced) {
        (true, _) => {}
        (false, true) => eprintln!("No resources found"),
        (false, false) => eprintln!("No resources found in {} namespace.", request.namespace),
    }
    Ok(ExitCode::SUCCESS)
}

/// What one query or several have brought.
#[derive(Default)]
struct Answer {
    rows: Vec<Row>,
    missing: Vec<Missing>,
    errors: Vec<String>,
    /// The resources that some member does not serve, and none has listed.
    unknown: Vec<String>,
    is_namespaced: bool,
    several_clusters: bool,
    /// The query of a watch, whose rows have not been taken yet.
    open: Option<(HubQuery, Collector)>,
}

/// Any word but `all` is taken for a resource first, so that the usual command costs one query.
async fn ask_with_categories(
    hub: &Cluster,
    args: &Args,
    request: &Request,
    asked: &[Wanted],
) -> anyhow::Result<(Vec<Wanted>, Answer)> {
    let categories = Categories { hub, request, silence: silence(args) };
    let wanted = categories.write_out(asked, &[categories::ALL]).await;
    let answer = ask(hub, args, request, &wanted).await?;
    let words: Vec<_> = answer.unknown.iter().map(String::as_str).filter(|word| !word.contains('.')).collect();
    let written_out = categories.write_out(&wanted, &words).await;
    if written_out == wanted {
        return Ok((wanted, answer));
    }
    if let Some((query, _)) = answer.open {
        query.close().await;
    }
    let answer = ask(hub, args, request, &written_out).await?;
    Ok((written_out, answer))
}

async fn ask(hub: &Cluster, args: &Args, request: &Request, wanted: &[Wanted]) -> anyhow::Result<Answer> {
    ensure!(
        !args.watch || wanted.len() <= MOST_RESOURCES,
        "--watch follows at most {MOST_RESOURCES} resources; choose among {}",
        text::list(wanted.iter().map(|wanted| &wanted.resource), 50)
    );
    let mut answer = Answer::default();
    for (number, batch) in wanted.chunks(MOST_RESOURCES).enumerate() {
        let (query, mut collector) = asking::ask(hub, &request.for_resources(args, batch), silence(args)).await?;
        let unknown = batch.iter().enumerate().filter(|(index, _)| collector.is_unknown(*index));
        answer.unknown.extend(unknown.map(|(_, wanted)| wanted.resource.clone()));
        answer.is_namespaced |= collector.is_namespaced();
        answer.several_clusters |= collector.counts().selected != Some(1);
        if args.watch {
            answer.open = Some((query, collector));
            break;
        }
        // Printing can wait on a pager for as long as it likes once the hub is rid of the query.
        query.close().await;
        for mut row in collector.take_rows().into_iter().filter(|row| row.object.resource < batch.len()) {
            row.object.resource += number * MOST_RESOURCES;
            answer.rows.push(row);
        }
        let mut missing = collector.missing(&args.cluster);
        missing.retain(|missing| !answer.missing.contains(missing));
        answer.missing.extend(missing);
        answer.errors.extend(collector.errors());
    }
    Ok(answer)
}

fn silence(args: &Args) -> Duration {
    if args.watch { args.timeout.get().min(FIRST_TABLE_WAIT) } else { args.timeout.get() }
}

/// Whether a missing answer leaves the exit status as it is.
fn is_excused(missing: &Missing, args: &Args, wanted: &[Wanted]) -> bool {
    match missing.reason {
        Some(ProblemReason::Disconnected | ProblemReason::NotJoined) => args.ignore_missing,
        Some(ProblemReason::Forbidden) => {
            wanted.iter().any(|wanted| wanted.may_be_refused && missing.text.contains(&format!(" {}", wanted.resource)))
        }
        _ => false,
    }
}

/// Prints what there is, and then each change. Ends only with an error, such as a closed pipe.
async fn follow(
    query: &mut HubQuery,
    collector: &mut Collector,
    printer: &mut Printer,
    args: &Args,
    wanted: &[Wanted],
) -> anyhow::Result<ExitCode> {
    let mut shown = Vec::new();
    loop {
        printer.changes(wanted::select(wanted, collector.take_rows()))?;
        let missing = collector.missing(&args.cluster).into_iter().map(|missing| missing.text);
        let mut warnings: Vec<_> = missing.chain(collector.errors()).collect();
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
