//! A MemberQuery's spec, compiled.

use std::sync::Arc;

use pennant_api::query::{MemberQuerySpec, Mode};
use serde_json::{Value, json};

use crate::{
    compile::{self, CompiledResource},
    worker,
};

pub struct CompiledQuery {
    pub spec: MemberQuerySpec,
    pub resources: Vec<CompiledResource>,
    /// What expressions see as `cluster`.
    pub cluster: Value,
}

pub async fn compile(spec: MemberQuerySpec) -> Result<Arc<CompiledQuery>, String> {
    let job = move || {
        let resources = compile::compile(&spec.resources, spec.pages.as_ref())?;
        Ok(CompiledQuery::new(spec, resources))
    };
    worker::run(job).await.map_err(|aborted| aborted.to_string())?
}

impl CompiledQuery {
    pub fn new(spec: MemberQuerySpec, resources: Vec<CompiledResource>) -> Arc<Self> {
        let cluster = json!({"name": spec.cluster.name, "labels": spec.cluster.labels});
        Arc::new(Self { spec, resources, cluster })
    }

    pub fn is_live(&self) -> bool {
        self.spec.mode == Mode::Live
    }
}
