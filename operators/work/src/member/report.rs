//! Turns the result of a pass into the Work's status, and publishes that on the hub.

mod publisher;
mod status;

pub use publisher::{Publisher, register_metrics};
pub use status::{Headline, Report};
