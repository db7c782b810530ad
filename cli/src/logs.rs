//! `pennant logs`: the logs of pods on many clusters, through the gateway.

mod args;
mod cluster;
mod container;
mod cursor;
mod output;
mod pods;

use std::{collections::HashSet, process::ExitCode, sync::Arc, time::Duration};

pub use args::Args;
use futures::StreamExt;
use pennant_runtime::Task;
use tokio::sync::mpsc;

use self::{cluster::ClusterLogs, output::Printer};
use crate::{connection::Connection, reach::Reach};

const CLUSTERS_AT_ONCE: usize = 32;
/// Lines that wait to be printed. When they are this many, reading waits.
const BACKLOG: usize = 256;
const LARGEST_ANSWER: usize = 64 << 20;
const NEW_MEMBERS_PERIOD: Duration = Duration::from_secs(30);

/// `earlier_namespace` is that of a `-n` before the subcommand.
pub async fn run(connection: &Connection, args: Args, earlier_namespace: Option<String>) -> anyhow::Result<ExitCode> {
    let hub = connection.connect().await?;
    let namespace = args.namespace.clone().or(earlier_namespace).filter(|name| !name.is_empty());
    let namespace = namespace.unwrap_or(hub.config.default_namespace);
    let reach = Reach::widest(hub.cluster.with_largest_answer(LARGEST_ANSWER), &namespace, &args.clusters).await?;
    let members = reach.members(&args.clusters).await?;

    let args = Arc::new(args);
    let (output, news) = mpsc::channel(BACKLOG);
    let printer = Printer::new(args.clone(), &namespace, members.len());
    let _reading = Task::spawn(async move {
        let logs_of = |name: String| ClusterLogs {
            hub: reach.hub.clone(),
            root: reach.root_of(&name),
            name,
            namespace: namespace.clone(),
            args: args.clone(),
            output: output.clone(),
        };
        if args.follow {
            follow(&reach, &args, members, logs_of).await;
        } else {
            let members = futures::stream::iter(members);
            members.for_each_concurrent(CLUSTERS_AT_ONCE, |name| logs_of(name).read_once()).await;
        }
    });
    tokio::task::spawn_blocking(|| printer.print(news)).await?
}

/// Never returns.
async fn follow(reach: &Reach, args: &Args, mut members: Vec<String>, logs_of: impl Fn(String) -> ClusterLogs) {
    let mut followed = HashSet::new();
    let mut tasks = Vec::new();
    loop {
        members.retain(|name| followed.insert(name.clone()));
        tasks.extend(members.into_iter().map(|name| Task::spawn(logs_of(name).follow())));
        tokio::time::sleep(NEW_MEMBERS_PERIOD).await;
        // If the gateway is down, each cluster says so.
        members = reach.members(&args.clusters).await.unwrap_or_default();
    }
}
