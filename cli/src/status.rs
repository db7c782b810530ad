//! `pennant status`: clusters, placements and what is wrong with them, on one screen.

mod operator;
mod screen;

use std::{io::Write, process::ExitCode};

use anyhow::{Context, bail};
use pennant_api::names::member_namespace;
use pennant_runtime::{Cluster, Path, Rendering, kinds, text};
use serde_json::Value;
use tabwriter::TabWriter;

use crate::{connection::Connection, membership::NO_HUB};

#[derive(clap::Args)]
pub struct Args {
    /// A cluster or a placement to show in full [default: the whole fleet]
    name: Option<String>,
}

pub async fn run(connection: &Connection, args: Args) -> anyhow::Result<ExitCode> {
    let hub = connection.connect().await?.cluster;
    let clusters = list(&hub, kinds::REGISTRATION.all()).await?.context(NO_HUB)?;
    let placements = optional(list(&hub, kinds::PLACEMENT.all()).await, "placements");
    let text = match &args.name {
        None => screen::fleet(&clusters, &placements),
        Some(name) => {
            let mut parts = Vec::new();
            if let Some(cluster) = clusters.iter().find(|cluster| screen::name(cluster) == name) {
                let works = optional(list(&hub, kinds::WORK.within(&member_namespace(name))).await, "Works");
                parts.push(screen::cluster(cluster, &works, &placements));
            }
            parts.extend(placements.iter().find(|placement| screen::name(placement) == name).map(screen::placement));
            if parts.is_empty() {
                match text::nearest(name, clusters.iter().chain(&placements).map(screen::name)) {
                    Some(meant) => bail!("there is no cluster or placement {name:?}; did you mean {meant}?"),
                    None => bail!("there is no cluster or placement {name:?}"),
                }
            }
            parts.join("\n")
        }
    };
    let mut out = TabWriter::new(std::io::stdout().lock()).padding(3);
    match operator::is_running(&hub).await {
        Ok(false) => writeln!(out, "{}\n", operator::NOT_RUNNING)?,
        // Somebody may be allowed to see clusters and not the hub's Lease.
        Err(error) if !error.is_forbidden() => eprintln!("warning: cannot tell whether the hub operator runs: {error}"),
        _ => {}
    }
    out.write_all(text.as_bytes())?;
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// The objects, or `None` if the kind is not served.
async fn list(hub: &Cluster, collection: Path) -> anyhow::Result<Option<Vec<Value>>> {
    let items = match hub.list(&collection, Rendering::Objects).await {
        Err(error) if error.is_not_found() => return Ok(None),
        items => items.context("cannot read the hub")?,
    };
    Ok(Some(items.iter().map(|item| item.decode()).collect::<Result<_, _>>()?))
}

/// Somebody may be allowed to see clusters and not what is delivered to them.
fn optional(listed: anyhow::Result<Option<Vec<Value>>>, what: &str) -> Vec<Value> {
    match listed {
        Ok(objects) => objects.unwrap_or_default(),
        Err(error) => {
            eprintln!("warning: {what} are left out: {error:#}");
            Vec::new()
        }
    }
}
