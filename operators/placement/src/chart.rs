//! One chart of a placement once the hub has its archive, before it is made out for any cluster.

use pennant_api::{placement::Chart, work::Archive};
use serde_json::Value;

#[derive(Debug)]
pub struct FetchedChart {
    /// Its entry in the spec.
    pub entry: Chart,
    pub archive: Archive,
    /// All of `valuesFrom`, merged.
    pub values_from: Value,
    /// The texts in there that came from Secrets.
    pub secret_texts: Vec<String>,
}
