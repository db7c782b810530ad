//! `pennant dns`.

use std::process::ExitCode;

use pennant_api::names::DNS_NAMESPACE;
use pennant_runtime::{Key, kinds};

use crate::{
    connection::Connection,
    process::{self, Process},
};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The host cluster's DNS domain, which completes the example names in a DNSBridge's status
    #[arg(long, value_name = "DOMAIN", default_value = "cluster.local")]
    cluster_domain: String,
    #[command(flatten)]
    process: process::Args,
}

pub async fn run(connection: &Connection, args: Args) -> anyhow::Result<ExitCode> {
    let host = connection.connect().await?;
    let process = Process {
        lease: Some(Key::new(DNS_NAMESPACE, "pennant-dns")),
        needs: vec![&kinds::DNS_BRIDGE],
        install: "install it with `kubectl apply --server-side -k config/dns` or its Helm chart",
        operators: vec![Box::pin(pennant_dns::run(host.cluster.clone(), args.cluster_domain))],
    };
    process.run(&args.process, &host).await
}
