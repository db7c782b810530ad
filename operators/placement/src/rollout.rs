//! Step 5: decides which clusters get a change now, and what may be deleted.
//!
//! `gates` lists the rules that a change must pass on its way to a cluster, and `deletion` has the one function that
//! lets anything go. Both depend only on the Works, the placement's status and the clock, so a restart changes nothing.

mod admission;
mod assessment;
mod closed_gates;
mod cluster_state;
pub mod deletion;
mod delivery;
mod dependencies;
mod gate_input;
mod gates;
mod input;
pub mod maintenance;
mod outcome;
mod plan;
mod progress;
mod removals;
pub mod retry;
pub mod rollback;
mod rules;
mod settling;
pub mod shared_objects;
mod target;
mod targets;
mod task;
pub mod verification;
mod write_failure;

pub use cluster_state::{ClusterState, Need};
pub use delivery::{DeliveryPlan, Part, WorkDeletion, plan_delivery};
pub use dependencies::{Dependencies, Found};
pub use gate_input::GateInput;
pub use gates::StageWait;
pub use input::PassInput;
pub use outcome::{next_verdict, progress};
pub use plan::{Plan, latecomers, plan};
pub use removals::{Handover, KeptForDependents, Removals};
pub use settling::Settling;
pub use target::TargetCluster;
pub use targets::Targets;
pub use task::{Action, Task};
pub use write_failure::{Doubt, WriteFailure};

#[cfg(test)]
pub mod scene;
#[cfg(test)]
mod tests;
