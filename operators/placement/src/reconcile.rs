//! Takes one placement, live or deleted, through the pipeline.

mod environment;
mod memory;
mod pass;
mod questions;
mod revise;
mod state;

pub use environment::Environment;
pub use memory::Memory;
use pennant_runtime::{Key, Next, Result};

use self::{pass::Pass, state::PlacementState};
use crate::{placement::Placement, status, write};

/// One pass over whatever placement has this key now.
pub async fn run(hub: &impl Environment, key: &Key) -> Result<Next> {
    let memory = hub.memory();
    let Some(placement) = hub.placement(key) else {
        memory.forget(key);
        return Ok(Next::AwaitChange);
    };
    let mut state = memory.take_state(&placement);
    let next = reconcile(hub, &placement, &mut state).await;
    memory.keep_state(key, state);
    next
}

/// A deleted placement takes the same way as a live one. It has no spec, so it reads no source and selects no cluster.
async fn reconcile(hub: &impl Environment, placement: &Placement, state: &mut PlacementState) -> Result<Next> {
    let spec = match state.spec(placement) {
        Ok(spec) => spec,
        Err(cause) => {
            hub.memory().announce(placement, None, None);
            let report = status::of_invalid_spec(placement, &cause, hub.now());
            return Pass::new(hub, placement, None, state).publish(report).await;
        }
    };
    if !write::ensure_finalizer(hub.writer(), placement).await? {
        return Ok(Next::AwaitChange);
    }
    let mut pass = Pass::new(hub, placement, spec.as_deref(), state);
    pass.take_changes();

    let collection = revise::collect(&mut pass).await; // source
    revise::update_revision(&mut pass, collection).await?; // revision
    pass.update_targets().await; // schedule and render, for the clusters that need it
    let mut decisions = pass.decide().await?; // rollout
    pass.write(&mut decisions).await; // write
    if pass.is_finished(&decisions) {
        write::remove_finalizer(hub.writer(), placement).await?;
        return Ok(Next::AwaitChange);
    }
    let report = pass.report(&decisions); // status
    pass.publish(report).await
}
