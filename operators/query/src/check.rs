//! Finds the mistakes in a query that another operator means to create, before it does.

use std::{collections::BTreeSet, thread, time::Duration};

use pennant_api::{
    query::{Mode, MultiClusterQuerySpec},
    work::stored_size,
};
use pennant_expression::STACK_BYTES;

use crate::compile::compile;

/// Each member gets a copy of `spec.resources` with every write.
const RESOURCES_BYTES: usize = 32 << 10;
const SHORTEST_REFRESH: Duration = Duration::from_secs(1);

/// The error starts with `spec.` and the field at fault. It brings its own deep stack, so any thread may call it.
pub fn check(spec: &MultiClusterQuerySpec) -> Result<(), String> {
    check_limits(spec)?;
    let mut names = BTreeSet::new();
    if let Some(index) = spec.resources.iter().position(|resource| !names.insert(resource.result_name())) {
        return Err(format!("spec.resources[{index}].name: an earlier entry has the same name; give each its own"));
    }
    thread::scope(|scope| {
        let job = || compile(&spec.resources, spec.pages.as_ref()).map(drop);
        let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, job);
        let thread = thread.map_err(|error| format!("spec.resources: cannot start a thread to compile it: {error}"))?;
        thread.join().unwrap_or_else(|_| Err("spec.resources: compiling it broke off".into()))
    })
}

pub(crate) fn check_limits(spec: &MultiClusterQuerySpec) -> Result<(), String> {
    if stored_size(&spec.resources) > RESOURCES_BYTES {
        return Err(format!("spec.resources has more than {} KiB; split the query", RESOURCES_BYTES >> 10));
    }
    if spec.mode == Mode::Live && spec.refresh.get() < SHORTEST_REFRESH {
        return Err("spec.refresh: write 1s or more".into());
    }
    Ok(())
}
