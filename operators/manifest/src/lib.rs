//! Pure functions on Kubernetes objects, which are held as JSON values.

pub mod diff;
pub mod digest;
pub mod displaced;
mod edit;
pub mod export;
pub mod field_paths;
pub mod fields;
pub mod health;
pub mod hook;
pub mod identity;
pub mod kept;
pub mod normalize;
pub mod order;
pub mod patch;
pub mod pointer;
pub mod read;
pub mod shared;
pub mod stand_in;
pub mod strip;
pub mod tracking;

pub use identity::{Identity, Unidentified};
