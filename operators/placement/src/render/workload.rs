//! All that one cluster is given, before it is spread over Works.

use std::sync::Arc;

use pennant_runtime::Digest;
use serde_json::json;

use super::charts::Charts;
use crate::{features::Features, object::Object, revision::Content};

#[derive(Debug, Default)]
pub struct Workload {
    pub objects: Vec<Arc<Object>>,
    /// The hooks among the objects are run, so they belong in the first Work with the charts.
    pub runs_hooks: bool,
    pub charts: Charts,
}

impl Workload {
    pub fn digest(&self, content: &Content) -> Digest {
        self.charts.add_to(content.digest(&self.objects))
    }

    /// What an agent must know to be given it.
    pub fn features(&self) -> Features {
        let hides = !self.charts.hidden.is_empty() || self.objects.iter().any(|object| !object.hidden.is_empty());
        let fields = json!({"charts": !self.charts.list.is_empty(), "hooks": self.runs_hooks, "hidden": hides});
        self.objects.iter().fold(Features::of_fields("workload", &fields), |all, object| all | object.features)
    }
}
