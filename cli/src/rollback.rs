//! `pennant rollback`: returns a placement's clusters to an earlier revision, and leaves its spec alone.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::{Context, anyhow, ensure};
use pennant_api::Reason;
use pennant_api::placement::{HistoryEntry, PlacementStatus, ROLLBACK_ANNOTATION, RevisionOutcome, RollbackRequest};
use pennant_runtime::{
    Key,
    placements::{arguments, path},
    text,
};
use serde_json::{Value, json};

use crate::{connection::Connection, diff, placements};

#[derive(clap::Args)]
#[command(
    after_help = "The rollback lasts until the content changes, or until `pennant retry`. It exits with 0 once the \
                        hub has the request, and does not wait for the outcome.\n\n\
                        Example:\n  pennant --context hub rollback shop --to 4"
)]
pub struct Args {
    #[command(flatten)]
    placement: placements::Named,
    /// The number from pennant history to return to [default: the last complete revision before the newest]
    #[arg(long, value_name = "NUMBER")]
    to: Option<u32>,
    /// Print what would change, as pennant diff does and with its exit statuses
    #[arg(long)]
    dry_run: bool,
    #[command(flatten, next_help_heading = "With --dry-run")]
    diff: diff::Options,
}

pub async fn run(connection: &Connection, args: Args, namespace: Option<String>) -> anyhow::Result<ExitCode> {
    match roll_back(connection, &args.placement.key(namespace), &args).await {
        Err(error) if args.dry_run => Ok(diff::fail(&error)),
        outcome => outcome,
    }
}

async fn roll_back(connection: &Connection, name: &Key, args: &Args) -> anyhow::Result<ExitCode> {
    let named = arguments(name);
    let hub = connection.connect().await?.cluster;
    let found = placements::find(&hub, name).await?;
    let placement: Value = found.decode()?;
    let status = placements::status(&found)?;
    ensure!(placement["metadata"]["deletionTimestamp"].is_null(), "placement {name} is being deleted");
    ensure!(
        placement["spec"]["policy"]["preview"] != true,
        "placement {name} is in preview; unset policy.preview first"
    );
    let (newest, target) =
        choose(&status, args.to).map_err(|cause| anyhow!("{cause}; see `pennant history {named}`"))?;
    let request = RollbackRequest { from: newest.number, to: target.number };

    if target.outcome != RevisionOutcome::Complete {
        eprintln!("warning: revision {} is {:?}, and a rollback passes no gate", target.number, target.outcome);
    }
    if args.dry_run {
        let spec = json!({"rollbackTo": request.to});
        return Ok(diff::show(
            &hub,
            vec![diff::Request { placement: name.clone(), place: String::new(), spec, objects: Vec::new() }],
            &args.diff,
        )
        .await);
    }
    ensure!(matches!(args.diff.output, diff::Format::Text), "-o is only for --dry-run");
    if status.rollback.as_ref().is_some_and(|rollback| rollback.to == request.to) {
        writeln!(io::stdout(), "{name} is rolled back to revision {} already; --to names another", request.to)?;
        return Ok(ExitCode::SUCCESS);
    }
    // The hub ignores a value that was there before its revision, so the same request is spelled another way.
    let is_ignored = newest.ignored_rollback == Some(request.to_string());
    let value = if is_ignored { format!("{}: {}", request.from, request.to) } else { request.to_string() };
    let patch = json!({"metadata": {"annotations": {ROLLBACK_ANNOTATION: value}}});

    let patched =
        hub.merge_patch(&path(name), &patch).await.with_context(|| format!("cannot annotate placement {name}"))?;
    let now_newest = placements::status(&patched)?.history.first().map(|entry| entry.number);
    ensure!(
        now_newest == Some(request.from),
        "placement {name} has just had a new revision; see `pennant history {named}`"
    );

    let frozen = status.problems.iter().filter(|problem| problem.reason == Reason::Frozen.as_str());
    let frozen = text::list(frozen.map(|problem| &problem.cluster), 10);
    if !frozen.is_empty() {
        eprintln!("warning: these clusters are frozen, and go back only after `pennant unfreeze`: {frozen}");
    }
    if placement["spec"]["suspend"] == true {
        eprintln!("warning: placement {name} is suspended, so the rollback waits until you unset spec.suspend");
    }
    let RollbackRequest { from, to } = request;
    writeln!(
        io::stdout(),
        "{name} returns from revision {from} to {to}; follow it with `pennant status {named} --watch`"
    )?;
    Ok(ExitCode::SUCCESS)
}

/// The newest revision, and the one to return to. A rollback leaves the newest in place, so running the command twice
/// does not go back twice.
fn choose(status: &PlacementStatus, to: Option<u32>) -> Result<(&HistoryEntry, &HistoryEntry), String> {
    let Some((newest, earlier @ [_, ..])) = status.history.split_first() else {
        return Err("there is no earlier revision to return to".into());
    };
    let target = match to.or(status.rollback.as_ref().map(|rollback| rollback.to)) {
        Some(number) if number == newest.number => {
            let advice = if status.rollback.is_some() { "; `pennant retry` ends its rollback" } else { "" };
            return Err(format!("revision {number} is the newest{advice}"));
        }
        Some(number) => earlier.iter().find(|entry| entry.number == number).ok_or_else(|| {
            let numbers = text::list(earlier.iter().map(|entry| entry.number), 10);
            format!("there is no revision {number} to return to, only {numbers}")
        })?,
        None => earlier
            .iter()
            .find(|entry| entry.outcome == RevisionOutcome::Complete && entry.fingerprint != newest.fingerprint)
            .ok_or(
                "no earlier revision was complete and differs in more than Secrets on the hub; name one with --to",
            )?,
    };
    if target.content.is_none() {
        return Err(format!("the content of revision {} is not kept", target.number));
    }
    Ok((newest, target))
}
