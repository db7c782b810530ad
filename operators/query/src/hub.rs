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
use pennant_runtime::{Cluster, Controller, kinds};

use self::{context::Context, query::QueryReconciler};

const PAIRS: Controller = Controller { name: "member-query", kind: &kinds::MEMBER_QUERY, concurrency: 16 };
const QUERIES: Controller = Controller { name: "query", kind: &kinds::QUERY, concurrency: 16 };

pub async fn run(cluster: Cluster, options: Options) {
    coverage::register();
    let context = Arc::new(Context::start(cluster, options));
    let reconciler = Arc::new(QueryReconciler::new(context.clone()));
    let pairs = async {
        reconciler.admit_existing().await;
        context.finish_startup();
        context.pair_queue.reconcile(PAIRS, |key| pair::reconcile(context.clone(), key)).await;
    };
    let queries = context.query_queue.reconcile(QUERIES, |key| reconciler.clone().reconcile(key));
    tokio::join!(pairs, queries, context.requeue_on_fleet_changes());
}
