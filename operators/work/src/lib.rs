//! Delivers Works to a member, taking over what already runs there.

pub mod hub;
pub mod member;
#[cfg(any(test, feature = "simulation"))]
#[doc(hidden)]
pub mod simulation;
mod work_deletion;
