//! The flags of `pennant logs`.

use chrono::{DateTime, Utc};
use pennant_api::{Duration, LabelSelector};

use super::pods::Owner;
use crate::reach::Clusters;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("pods").required(true).multiple(true).args(["owner", "selector"])))]
#[command(after_help = "\
Each line starts with CLUSTER/POD/CONTAINER.

Exit status: 0 if every selected cluster answered, 3 if some did not, 1 on an error.

Examples:
  pennant logs -n shop -l app=web --clusters env=prod -f
  pennant logs -n shop deploy/web --since 10m
  pennant logs -n shop web-0 --cluster eu-1 --previous")]
pub struct Args {
    /// A pod, or all pods of deploy/NAME, sts/NAME, ds/NAME, rs/NAME, job/NAME or svc/NAME
    #[arg(value_name = "POD")]
    pub owner: Option<Owner>,
    /// The namespace on the members [default: the context's]
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// Only pods with these labels, such as app=web
    #[arg(short = 'l', long)]
    pub selector: Option<LabelSelector>,
    /// Only this container [default: all]
    #[arg(short, long, value_name = "NAME")]
    pub container: Option<String>,
    /// As kubectl takes it. It is the default here
    #[arg(long, conflicts_with = "container", hide = true)]
    all_containers: bool,
    #[command(flatten)]
    pub clusters: Clusters,
    /// Go on printing, also for new pods, restarted containers and clusters that return
    #[arg(short, long)]
    pub follow: bool,
    /// Print what each container wrote before its last restart
    #[arg(short, long, conflicts_with = "follow")]
    pub previous: bool,
    /// Only lines that are newer than this, such as 10m
    #[arg(long, value_name = "DURATION")]
    pub since: Option<Duration>,
    /// Only lines from this time on, such as 2030-01-31T09:00:00Z
    #[arg(long, value_name = "TIME", conflicts_with = "since")]
    pub since_time: Option<DateTime<Utc>>,
    /// Only so many of each container's last lines; -1 is all
    #[arg(long, value_name = "COUNT", default_value_t = -1, allow_negative_numbers = true)]
    #[arg(value_parser = clap::value_parser!(i64).range(-1..))]
    pub tail: i64,
    /// Add the time of each line
    #[arg(long)]
    pub timestamps: bool,
    /// Do not exit with 3 for clusters that are offline. They are still named
    #[arg(long)]
    pub ignore_missing: bool,
    /// json prints an object for each line, with cluster, pod, container, time and message
    #[arg(short, long, value_name = "FORMAT", value_parser = ["json"])]
    pub output: Option<String>,
}
