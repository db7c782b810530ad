//! Pure functions on Kubernetes objects, which are held as JSON values.

pub mod diff;
pub mod digest;
mod edit;
pub mod export;
pub mod fields;
pub mod health;
pub mod identity;
pub mod order;
pub mod pointer;
pub mod read;
pub mod strip;
pub mod tracking;

pub use identity::{Identity, Unidentified};
