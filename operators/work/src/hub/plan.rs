//! Decides what the hub does for a Work. It is pure, and asks for each live read that it needs.

mod confirmation;
mod finalizer;
mod step;
#[cfg(test)]
mod tests;

pub use finalizer::start;
pub use step::{Action, LiveWork, Look, Plan, Registration, Watched, WorkSummary};
