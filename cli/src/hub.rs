//! `pennant hub`.

use std::process::ExitCode;

use pennant_api::names::HUB_NAMESPACE;
use pennant_runtime::{Key, claims::ClaimsLink, kinds};

use crate::{
    connection::Connection,
    process::{self, Process},
};

/// The name of the leader's Lease.
pub const LEASE: &str = "pennant-hub";

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The address at which members reach this cluster's API server [default: found in the cluster]
    #[arg(long, value_name = "URL")]
    public_url: Option<pennant_registration::address::Address>,
    /// The image of agents whose registration names none. A new one goes to a tenth of the members at a time
    #[arg(long, value_name = "IMAGE", default_value = concat!("pennant:", env!("CARGO_PKG_VERSION")))]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    agent_image: String,
    /// The part of a credential's life after which it is renewed, as a fraction such as 1/3 or 0.5
    #[arg(long, value_name = "FRACTION", default_value = "1/3", value_parser = fraction)]
    renew_after: f64,

    #[command(flatten)]
    queries: Queries,

    #[command(flatten)]
    process: process::Args,
}

fn fraction(text: &str) -> Result<f64, &'static str> {
    let (above, below) = text.split_once('/').unwrap_or((text, "1"));
    let value = above.parse::<f64>().ok().zip(below.parse::<f64>().ok()).map(|(above, below)| above / below);
    value.filter(|value| *value > 0.0 && *value <= 0.9).ok_or("use a fraction above 0 and up to 0.9")
}

#[derive(clap::Args)]
#[command(next_help_heading = "Queries")]
struct Queries {
    /// The hub namespaces whose queries may see all namespaces of a member, and cluster-scoped kinds
    #[arg(long, value_name = "NAME,…", value_delimiter = ',', default_value = pennant_api::names::FLEET_NAMESPACE)]
    fleet_namespaces: Vec<String>,
    /// What all queries together may write to the hub's etcd, in bytes a second
    #[arg(long, value_name = "BYTES", default_value_t = 1 << 20, value_parser = clap::value_parser!(u64).range(1024..))]
    query_write_budget: u64,
    /// The most pairs of a query and a cluster that it selects; newer queries beyond that are OverBudget
    #[arg(long, value_name = "COUNT", default_value_t = 24_000)]
    query_max_pairs: usize,
    /// The most such pairs for the queries of any one hub namespace
    #[arg(long, value_name = "COUNT", default_value_t = 12_000)]
    query_max_pairs_per_namespace: usize,
}

impl From<Queries> for pennant_query::hub::Options {
    fn from(flags: Queries) -> Self {
        let namespaces = flags.fleet_namespaces.iter().map(|name| name.trim().to_owned());
        Self {
            fleet_namespaces: namespaces.filter(|name| !name.is_empty()).collect(),
            write_budget: flags.query_write_budget,
            max_pairs: flags.query_max_pairs,
            max_pairs_per_namespace: flags.query_max_pairs_per_namespace,
        }
    }
}

pub async fn run(connection: &Connection, args: Args) -> anyhow::Result<ExitCode> {
    let hub = connection.connect().await?;
    let registration = pennant_registration::hub::Options {
        public_url: args.public_url,
        agent_image: args.agent_image,
        renew_after: args.renew_after,
        config: hub.config.clone(),
        in_cluster: hub.in_cluster,
    };
    let claims = ClaimsLink::default();
    let process = Process {
        lease: Some(Key::new(HUB_NAMESPACE, LEASE)),
        needs: vec![
            &kinds::REGISTRATION,
            &kinds::WORK,
            &kinds::QUERY,
            &kinds::MEMBER_QUERY,
            &kinds::QUERY_PAGE,
            &kinds::PLACEMENT,
        ],
        install: "install the hub with `kubectl apply --server-side -k config/hub` or its Helm chart",
        operators: vec![
            Box::pin(pennant_registration::hub::run(hub.cluster.clone(), registration)),
            Box::pin(pennant_work::hub::run_with_claims(hub.cluster.clone(), claims.clone())),
            Box::pin(pennant_query::hub::run(hub.cluster.clone(), args.queries.into())),
            Box::pin(pennant_placement::hub::run_with_claims(hub.cluster.clone(), claims)),
        ],
    };
    process.run(&args.process, &hub).await
}
