//! `pennant retry`: has a placement's charts rendered again, and its failed hooks run again.

use std::{io::Write, process::ExitCode};

use anyhow::{Context, anyhow, ensure};
use chrono::{SecondsFormat, Utc};
use pennant_api::{Reason, placement::RETRY_ANNOTATION};
use pennant_runtime::{Cluster, Rendering, kinds, text};
use serde_json::{Value, json};

use crate::{connection::Connection, membership::NO_HUB};

#[derive(clap::Args)]
#[command(
    after_help = "The clusters that have failed go first, and the others follow at the pace of a rollout. It exits with 0 \
                        once the hub has the request, and does not wait for the outcome.\n\n\
                        Example:\n  pennant --context hub retry cert-manager"
)]
pub struct Args {
    /// The placement's name
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    placement: String,
}

pub async fn run(connection: &Connection, Args { placement: name }: Args) -> anyhow::Result<ExitCode> {
    let hub = connection.connect().await?.cluster;
    let path = kinds::PLACEMENT.named("", &name);
    let Some(placement) = hub.get(&path).await.context("cannot read the hub")? else {
        return Err(no_such_placement(&hub, &name).await);
    };
    let placement: Value = placement.decode()?;
    let spec = &placement["spec"];
    let may_have_failed =
        placement["status"]["problems"].as_array().into_iter().flatten().any(|problem| {
            [Reason::HookFailed, Reason::CutOff].iter().any(|reason| problem["reason"] == reason.as_str())
        }) || spec["rollout"]["undoIfCutOff"].is_string();
    ensure!(
        spec["charts"].get(0).is_some() || spec["hooks"] == true || may_have_failed,
        "placement {name} has no charts or hooks, so there is nothing to retry; its objects are applied again by themselves"
    );
    let value = Utc::now().to_rfc3339_opts(SecondsFormat::Nanos, true);
    let patch = json!({"metadata": {"annotations": {RETRY_ANNOTATION: value}}});
    hub.merge_patch(&path, &patch).await.with_context(|| format!("cannot annotate placement {name}"))?;
    if spec["suspend"] == true {
        eprintln!("warning: placement {name} is suspended, so the retry waits until you unset spec.suspend");
    }
    writeln!(std::io::stdout(), "{name} will be retried; follow it with `pennant status`")?;
    Ok(ExitCode::SUCCESS)
}

async fn no_such_placement(hub: &Cluster, name: &str) -> anyhow::Error {
    let placements = match hub.list(&kinds::PLACEMENT.all(), Rendering::Metadata).await {
        Err(error) if error.is_not_found() => return anyhow!(NO_HUB),
        listed => listed.unwrap_or_default(),
    };
    match text::nearest(name, placements.iter().map(|placement| placement.key.name.as_str())) {
        Some(meant) => anyhow!("the hub has no placement {name}; did you mean {meant}?"),
        None => anyhow!("the hub has no placement {name}; see `kubectl get crp`"),
    }
}
