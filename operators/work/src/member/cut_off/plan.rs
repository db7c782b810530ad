//! Decides when a change is on trial, and how its trial ends. It is pure.

pub mod delivery;
pub mod messages;
mod standing;
pub mod trial;

pub use standing::Standing;

#[cfg(test)]
mod tests;
