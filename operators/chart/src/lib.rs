//! Packaged Helm charts and their values. Nothing here talks to a cluster.

pub mod archive;
mod reference;
mod schema;
pub mod values;
