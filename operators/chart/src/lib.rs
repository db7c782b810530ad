//! Packaged Helm charts: fetching them, checking them, and their values. Nothing here talks to a cluster.

pub mod archive;
pub mod fetch;
mod reference;
mod schema;
pub mod values;
pub mod version;
