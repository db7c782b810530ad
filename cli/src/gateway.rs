//! `pennant gateway`.

use std::process::ExitCode;

use anyhow::Context;
use pennant_runtime::kinds;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::{
    connection::Connection,
    process::{self, Process},
};

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "It runs on the hub, from the chart's value gateway.enabled or from config/gateway.\n\n\
                        Example:\n  pennant gateway --listen :8443")]
pub struct Args {
    /// Serve the hub's API server here, such as :8443 or 127.0.0.1:8443
    #[arg(long, value_name = "ADDRESS")]
    listen: String,
    #[command(flatten)]
    process: process::Args,
}

pub async fn run(connection: &Connection, args: Args) -> anyhow::Result<ExitCode> {
    let hub = connection.connect().await?;
    let listener = process::listen("--listen", &args.listen).await?;
    // Each tunnel and each stream is a connection, and a container may start with room for only 1,024.
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })
        .context("cannot raise the limit of open files")?;
    let process = Process {
        lease: None,
        needs: vec![&kinds::REGISTRATION],
        install: "install the hub, and then the gateway with `kubectl apply --server-side -k config/gateway` or the \
                  chart's value gateway.enabled",
        operators: vec![Box::pin(pennant_gateway::hub::run(hub.cluster.clone(), listener))],
    };
    process.run(&args.process, &hub).await
}
