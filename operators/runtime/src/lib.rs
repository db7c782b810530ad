//! What every Pennant operator needs.
//!
//! An operator fills [`Cache`]s from [`Watch`]es, whose changes put keys on a [`Queue`]. Its reconciler reads the
//! caches, decides, acts through a [`Cluster`], and reports with [`Conditions`] and a [`StatusWriter`].

pub mod backoff;
pub mod cache;
pub mod catalog;
pub mod claims;
mod client;
pub mod cluster;
pub mod conditions;
mod connector;
mod deprecated;
pub mod discovery;
pub mod error;
pub mod escape;
pub mod events;
pub mod fleet;
pub mod go_values;
pub mod http;
pub mod item;
mod keyed;
pub mod kinds;
pub mod leader;
pub mod link;
mod metadata;
pub mod metrics;
mod orphaned;
mod outcome;
mod pacer;
pub mod packed;
pub mod page;
pub mod path;
mod pool;
pub mod preflight;
pub mod queue;
pub mod readiness;
pub mod status;
mod store;
pub mod task;
pub mod text;
mod transport;
mod tunnel_link;
mod unguessable;
pub mod watch;

pub use cache::Cache;
pub use catalog::Catalog;
pub use cluster::Cluster;
pub use conditions::{Conditions, Verdict};
pub use discovery::Discovery;
pub use error::{Error, Result};
pub use item::{Item, Key};
pub use keyed::{KeyedState, SharedByKey};
pub use link::{Link, Membership};
pub use metadata::{FieldsEntry, Metadata};
pub use orphaned::Orphaned;
pub use outcome::Outcome;
pub use pacer::Pacer;
pub use page::Rendering;
pub use path::{Kind, Path};
pub use pennant_manifest::digest::Digest;
pub use queue::{Controller, Next, Queue};
pub use status::{StatusWriter, Subject};
pub use task::Task;
pub use tunnel_link::TunnelLink;
pub use unguessable::unguessable;
pub use watch::Watch;
