//! The hub's half: asks each query of its members, and merges their answers into its status.
//!
//! One queue reconciles queries. A second reconciles the pairs of a query and a member, so that a member whose
//! namespace refuses writes delays nobody else.

mod access;
mod admission;
mod assignment;
mod budget;
mod conditions;
mod context;
mod coverage;
mod fingerprint;
mod fit;
mod member_state;
mod options;
mod pair;
mod publish;
mod query;
mod report;
mod stored;

use std::sync::Arc;

pub use options::Options;
use pennant_runtime::Cluster;

use self::{context::Context, query::QueryReconciler};

const QUERIES_AT_ONCE: usize = 16;
const PAIRS_AT_ONCE: usize = 16;

pub async fn run(cluster: Cluster, options: Options) {
    coverage::register();
    let context = Arc::new(Context::start(cluster, options));
    let reconciler = Arc::new(QueryReconciler::new(context.clone()));
    let pairs = async {
        reconciler.admit_existing().await;
        context.finish_startup();
        context.pair_queue.run("member-query", PAIRS_AT_ONCE, |key| pair::reconcile(context.clone(), key)).await;
    };
    let queries = context.query_queue.run("query", QUERIES_AT_ONCE, |key| reconciler.clone().reconcile(key));
    tokio::join!(pairs, queries, context.requeue_on_fleet_changes());
}
