//! The plain values that observe, plan, execute and report hand to each other.

pub mod applied_work;
pub mod apply_result;
pub mod configuration;
pub mod delivery;
pub mod desired;
pub mod drift;
pub mod field_managers;
#[cfg(test)]
pub mod fixtures;
pub mod foreseen;
pub mod gates;
pub mod handover;
pub mod hidden;
mod ignore;
pub mod inventory;
pub mod manifest;
pub mod manifest_status;
pub mod observed;
pub mod owners;
pub mod recreation;
pub mod replacement;
pub mod secrecy;
pub mod secrets;
pub mod spec;
pub mod summary;
pub mod tenant;
pub mod undo;
pub mod work;
pub mod workload;
pub mod writes;
