//! One chart of a placement once the hub has its archive, before it is made out for any cluster.

use std::fmt;

use pennant_api::{placement::Chart, work::Archive};
use serde::{Deserialize, Serialize};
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
    pub values_files: Vec<ValuesFile>,
}

/// What the history keeps of one entry of `valuesFrom`: a ConfigMap's file in base64, if there was one.
pub type ValuesFile = Option<String>;

/// What a chart is known by on a member, whichever placement or Work brings it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Release {
    pub namespace: String,
    pub name: String,
}

impl Release {
    pub fn of(chart: &Chart, default_namespace: Option<&str>) -> Self {
        let namespace = chart.namespace.as_deref().or(default_namespace).unwrap_or("default");
        Self { namespace: namespace.into(), name: chart.name.clone() }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
