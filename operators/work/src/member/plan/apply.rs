//! Brings a Work's objects in line with their manifests, batch by batch: look, record the intent, write.

mod batches;
mod look;
mod write;

pub use batches::start;
