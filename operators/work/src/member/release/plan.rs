//! Decides what a release holds back, how it stands, and what is done for it next. It is pure.
//!
//! | Module | Decides for |
//! |---|---|
//! | `wanted` | a release that its Work names: who holds it, and when it is rendered |
//! | `change` | one change to such a release: its `pre-` hooks, its objects, its `post-` hooks and its tests |
//! | `leaving` | a release that its Work no longer wants |
//! | `hooks` | the hooks of one event |

mod change;
mod hooks;
pub mod leaving;
mod progress;
mod step;
pub mod wanted;

pub use progress::Progress;
pub use step::{Decision, Gate, Step, Wanted, retries};

#[cfg(test)]
mod tests;
