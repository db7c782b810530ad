//! Packaged Helm charts: fetching them, checking them, and their values. Nothing here talks to a cluster.

pub mod archive;
pub mod fetch;
pub mod folder;
mod reference;
mod schema;
pub mod values;
pub mod version;
