//! Decides what the hub does for a Work. It is pure, and asks for each live read that it needs.

mod clearance;
mod confirmation;
mod finalizer;
mod offline;
mod step;
mod summary;
#[cfg(test)]
mod tests;

pub use step::{Action, LiveWork, Look, Plan, Registration, Watched};
pub use summary::WorkSummary;

/// A pass makes at most one write, which brings the Work back for the next.
pub fn start(watched: Watched) -> Plan {
    if watched.work.terminating {
        clearance::or_else(watched, finalizer::finish_deletion)
    } else if !watched.work.has_cleanup_finalizer {
        finalizer::add(watched)
    } else if watched.namespace_deleted.is_some() {
        finalizer::evacuate(watched.key)
    } else {
        clearance::or_else(watched, offline::report)
    }
}
