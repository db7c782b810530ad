//! MultiClusterQuery and `pennant get`, on real API servers.

mod absence;
mod access;
mod aggregated;
mod bad_members;
mod bounds;
mod expressions;
mod gates;
mod get;
mod get_lifetime;
mod get_options;
mod kinds;
mod query;
mod rows;
mod samples;
mod scene;
