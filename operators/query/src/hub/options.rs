//! The hub's settings for queries.

#[derive(Clone, Debug)]
pub struct Options {
    /// The namespaces whose queries may see all namespaces, and cluster-scoped resources.
    pub fleet_namespaces: Vec<String>,
    /// What all queries together may write to the hub, in bytes a second.
    pub write_budget: u64,
    /// The most pairs of a query and a member, in all and for the queries of one namespace.
    pub max_pairs: usize,
    pub max_pairs_per_namespace: usize,
}
