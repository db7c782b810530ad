//! Decides what to do for one manifest, from its live object and its entry in the inventory.

pub mod absent;
pub mod decision;
pub mod present;
mod recreate;
#[cfg(test)]
mod tests;
