//! Runs the real planners of both halves against clusters in memory. It only observes and executes for them.

pub use crate::{hub::simulation::Finalizer, member::simulation::Agent};
