//! Decides everything that a pass over a Work does. It is synchronous and pure: it has no client, cache or clock.
//!
//! One look is not enough for a whole pass, so a [`Plan`] names only the next thing to observe or to execute, and the
//! function that plans on from the answer. A pass goes through these modules in this order:
//!
//! | Module | Decides |
//! |---|---|
//! | `start` | whether the Work can be acted on; one that is being deleted goes straight to `prune` |
//! | `resolve` | which object each manifest means |
//! | `apply` | batch by batch, what to read, record and write; `object` has the rules for one object, and `waves` for when its turn comes |
//! | `assess` | how each manifest stands |
//! | `prune` | step by step, what to remove; `deletion` has the rules for one object, and `clearance` asks the hub |
//! | `finish` | what the AppliedWork keeps |

mod apply;
mod assess;
mod checks;
mod clearance;
mod deletion;
mod drift_backoff;
mod finish;
pub mod forecast;
mod memory;
mod object;
mod order;
mod pass;
mod prune;
mod record;
mod removal;
pub mod resolve;
mod rewind;
mod start;
mod step;
mod takeover;
mod waves;

pub use deletion::Decision;
pub use memory::Memory;
pub use pass::{Now, Pass, PassInput, Requeue};
pub use removal::PendingRemoval;
pub use start::start;
pub use step::{Action, Look, Plan, Resume};
