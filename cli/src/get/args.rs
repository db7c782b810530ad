//! The flags of `pennant get`.

use pennant_api::LabelSelector;

use super::format::{self, Format};
use crate::pack::output;

#[derive(clap::Args)]
#[command(after_help = "\
Exit status: 0 if every selected cluster answered, 3 if some did not, 1 on an error.

Examples:
  pennant get pods -n shop -o wide
  pennant get deploy,sts -A --clusters env=prod
  pennant get deploy web -n shop --cluster eu-1 -o jsonpath='{.spec.replicas}'
  pennant get pods -A --where \"object.status.phase == 'Pending'\" -w")]
pub struct Args {
    /// Resources or categories in any spelling that kubectl takes, with commas between them, or RESOURCE/NAME
    #[arg(value_name = "RESOURCE")]
    pub resources: String,
    /// Only the objects of these names, or more of RESOURCE/NAME
    #[arg(value_name = "NAME")]
    pub names: Vec<String>,
    /// The namespace on the members [default: the context's]
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
    /// Only objects with these labels, such as app=web,tier!=db
    #[arg(short = 'l', long)]
    pub selector: Option<LabelSelector>,
    /// Only objects with these fields, such as status.phase=Running
    #[arg(long, value_name = "SELECTOR")]
    pub field_selector: Option<String>,
    /// Only objects for which this CEL condition over object, cluster and now holds
    #[arg(long = "where", value_name = "CEL")]
    pub where_: Option<String>,
    /// Only clusters with these labels, such as env=prod or pennant.dev/cluster=eu-1 [default: all]
    #[arg(long, value_name = "SELECTOR")]
    pub clusters: Option<LabelSelector>,
    /// Only the cluster of this name; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = output::label, conflicts_with = "clusters")]
    pub cluster: Vec<String>,
    /// Do not exit with 3 for clusters that are offline or have not joined. They are still named
    #[arg(long)]
    pub ignore_missing: bool,
    /// wide, name, json, yaml, jsonpath=TEMPLATE, jsonpath-as-json=TEMPLATE, jsonpath-file=FILE or
    /// custom-columns=HEADING:JSONPATH,…
    #[arg(short, long, value_name = "FORMAT", default_value = "", hide_default_value = true)]
    pub output: Format,
    /// Sort by this JSONPath, such as .metadata.creationTimestamp [default: by cluster, namespace and name]
    #[arg(long, value_name = "JSONPATH", value_parser = format::json_path)]
    pub sort_by: Option<String>,
    /// Add a column with all labels
    #[arg(long)]
    pub show_labels: bool,
    /// Add a column for each of these labels; may be repeated
    #[arg(short = 'L', long, value_name = "KEY", value_delimiter = ',')]
    pub label_columns: Vec<String>,
    /// Print no headings
    #[arg(long)]
    pub no_headers: bool,
    /// After the list, print each object that changes
    #[arg(short, long)]
    pub watch: bool,
    /// How long to wait while no cluster sends anything. The whole answer may take 40 times as long
    #[arg(long, value_name = "DURATION", default_value = "30s")]
    pub timeout: pennant_api::Duration,
    /// The hub namespace to ask in [default: pennant-fleet if you may, else the namespace asked for]
    #[arg(long, value_name = "NAMESPACE")]
    pub query_namespace: Option<String>,
}
