//! All that decides which archive a chart has. A fetch starts afresh when any of it changes.

use std::sync::Arc;

use pennant_api::placement::ChartSource;
use pennant_chart::fetch::{Credentials, Location};
use pennant_runtime::Outcome;

#[derive(Clone, PartialEq)]
pub struct Request {
    pub release: String,
    pub source: ChartSource,
    /// What was read on the hub for that source, or why it could not be.
    pub input: Result<Input, Outcome>,
}

#[derive(Clone, PartialEq)]
pub enum Input {
    Packed {
        place: String,
        bytes: Arc<[u8]>,
    },
    Remote {
        location: Box<Location>,
        /// A fault here matters only once the repository has to be asked.
        credentials: Result<Credentials, Outcome>,
    },
}
