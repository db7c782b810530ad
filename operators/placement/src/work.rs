//! The Works that placements write: their names, their stamps, and what the cache keeps of them.

mod cluster_works;
mod helm;
mod naming;
mod stamp;
mod summary;

pub use cluster_works::ClusterWorks;
pub use helm::{DROPPED_ANNOTATION, Render};
pub use naming::{key, labels};
use pennant_api::work::MAX_WEIGHT;
pub use stamp::{FROZEN_ANNOTATION, GENERATION_ANNOTATION, STAMP_ANNOTATION, Stamp};
pub use summary::{Health, MemberProblem, WorkSummary, policy_digest};

/// What is kept free for the policy, which may grow without a new split.
pub const POLICY_BYTES: usize = 50_000;
/// What the manifests of one Work may weigh.
pub const ROOM: usize = MAX_WEIGHT - POLICY_BYTES;
