//! The rollout's decisions, scenario by scenario.

mod chart_claims;
mod closed_gates;
mod cluster_deletion;
mod dependencies;
mod dependents;
mod gates;
mod histories;
mod lost_objects;
mod plan;
mod target;
mod verification;
mod world;
