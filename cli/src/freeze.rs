//! `pennant freeze` and `pennant unfreeze`: keep placements off a cluster during an incident.

use std::{io::Write, process::ExitCode};

use anyhow::{Context, anyhow, ensure};
use pennant_runtime::{Cluster, Rendering, kinds, text};
use serde_json::{Value, json};

use crate::{connection::Connection, membership::NO_HUB};

#[derive(clap::Args)]
#[command(
    after_help = "While a cluster is frozen, placements give it nothing, remove nothing from it, and only report drift. \
                  Rollouts go on without it.\n\n\
                  Example:\n  pennant --context hub freeze eu-1\n  pennant --context hub unfreeze eu-1"
)]
pub struct Args {
    /// The cluster's name
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    cluster: String,
}

pub async fn run(connection: &Connection, Args { cluster: name }: Args, frozen: bool) -> anyhow::Result<ExitCode> {
    let hub = connection.connect().await?.cluster;
    // Without the field, the registration is again as Git has it.
    let patch = json!({"spec": {"frozen": frozen.then_some(true)}});
    let registration: Value = match hub.merge_patch(&kinds::REGISTRATION.named("", &name), &patch).await {
        Err(error) if error.is_not_found() => return Err(no_such_cluster(&hub, &name).await),
        patched => patched.with_context(|| format!("cannot change the registration of {name}"))?.decode()?,
    };
    ensure!(
        (registration["spec"]["frozen"] == true) == frozen,
        "the hub did not keep spec.frozen of {name}; upgrade the hub and its CRDs"
    );
    let line = if frozen {
        format!("{name} is frozen: placements leave it alone until `pennant unfreeze {name}`")
    } else {
        format!("{name} is not frozen: placements repair its drift, and bring it up to date")
    };
    writeln!(std::io::stdout(), "{line}")?;
    let mut conditions = registration["status"]["conditions"].as_array().into_iter().flatten();
    if frozen && conditions.any(|condition| condition["type"] == "Connected" && condition["status"] == "False") {
        eprintln!("warning: {name} is not connected, and its agent repairs drift until it hears of the freeze");
    }
    Ok(ExitCode::SUCCESS)
}

async fn no_such_cluster(hub: &Cluster, name: &str) -> anyhow::Error {
    let clusters = match hub.list(&kinds::REGISTRATION.all(), Rendering::Metadata).await {
        Err(error) if error.is_not_found() => return anyhow!(NO_HUB),
        listed => listed.unwrap_or_default(),
    };
    match text::nearest(name, clusters.iter().map(|cluster| cluster.key.name.as_str())) {
        Some(meant) => anyhow!("the hub has no cluster {name}; did you mean {meant}?"),
        None => anyhow!("the hub has no cluster {name}; see `kubectl get creg`"),
    }
}
