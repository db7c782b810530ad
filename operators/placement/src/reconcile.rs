//! Takes one placement, live or deleted, through the pipeline.

mod earlier;
mod environment;
mod freeze;
mod gates;
mod keeper;
mod losses;
mod memory;
mod order;
mod pass;
mod past;
mod questions;
mod revise;
mod revoke;
mod scope;
mod state;

use std::{sync::Arc, time::Duration};

pub use earlier::restore;
pub use environment::Environment;
pub use losses::missing as missing_objects;
pub use memory::Memory;
pub use past::sources;
use pennant_api::Reason;
use pennant_runtime::{Error, Key, Next, Outcome, Result, placements};
pub use questions::claims;
pub use scope::{LastChoice, foresee_picks};

use self::{pass::Pass, state::PlacementState};
use crate::{graph, member::Member, placement::Placement, spec::Spec, status, team, write};

/// How many passes in a row may fail before the status says so.
const QUIET_FAILURES: u32 = 2;

/// One pass over whatever placement has this key now.
pub async fn run(hub: &impl Environment, key: &Key) -> Result<Next> {
    let memory = hub.memory();
    let Some(placement) = hub.placement(key) else { return Ok(sweep(hub, key).await) };
    let mut state = memory.take_state(&placement, hub.now().millis());
    let next = reconcile(hub, &placement, &mut state).await;
    match &next {
        Ok(_) => state.failures = 0,
        Err(error) => report_failure(hub, &placement, &mut state, error).await,
    }
    memory.keep_state(key, state);
    next
}

/// For a key that no placement has.
async fn sweep(hub: &impl Environment, key: &Key) -> Next {
    hub.memory().forget(key);
    // A team may have left Works behind, which it must still give up with its grant.
    let has_works = |member: &Arc<Member>| hub.works_for(&member.name).iter().any(|work| work.placement == *key);
    if placements::team(key).is_some() && hub.members().iter().any(has_works) {
        hub.memory().pending_changes.follow(key);
    }
    let due = [gates::sweep(hub, key).await, revoke::release(hub, key, &hub.grant(key)).await];
    let delay = due.into_iter().flatten().min().map(|at| (at - hub.now().millis()).max(0).unsigned_abs());
    delay.map_or(Next::AwaitChange, |delay| Next::After(Duration::from_millis(delay)))
}

/// The spec, unless it is invalid or beyond what a team may ask for. A deleted placement has none.
fn checked_spec(
    hub: &impl Environment,
    placement: &Placement,
    state: &mut PlacementState,
) -> Result<Option<Arc<Spec>>, Outcome> {
    graph::check_for_cycle(placement, |key| hub.placement(key)).map_err(invalid)?;
    sound_spec(placement, state)
}

fn invalid(cause: String) -> Outcome {
    Outcome::stalled(Reason::InvalidSpec, cause)
}

/// The same, whatever the other placements depend on.
fn sound_spec(placement: &Placement, state: &mut PlacementState) -> Result<Option<Arc<Spec>>, Outcome> {
    let spec = state.spec(placement).map_err(invalid)?;
    spec.iter().try_for_each(|spec| team::check(&placement.key, &state.scope.grant, &spec.fields))?;
    Ok(spec)
}

/// The other placements must not wait for ever to learn what this one wants.
async fn report_failure(hub: &impl Environment, placement: &Placement, state: &mut PlacementState, error: &Error) {
    state.failures = state.failures.saturating_add(1);
    if state.failures <= QUIET_FAILURES {
        return;
    }
    if !hub.memory().intent(&placement.key).is_some_and(|intent| intent.is_of(placement)) {
        revise::announce_as_far_as_known(hub, placement, state, None);
    }
    let report = status::of_failure(placement, error, hub.now());
    // The pass is retried for its own error.
    let _ = Pass::new(hub, placement, None, state).publish(report).await;
}

/// A deleted placement takes the same way as a live one. It has no spec, so it reads no source and selects no cluster.
async fn reconcile(hub: &impl Environment, placement: &Placement, state: &mut PlacementState) -> Result<Next> {
    scope::update_grant(hub, &placement.key, state);
    let revoke_retry = revoke::release(hub, &placement.key, &state.scope.grant).await;
    let spec = match checked_spec(hub, placement, state) {
        Ok(spec) => spec,
        Err(cause) => {
            let sources = match sound_spec(placement, state) {
                Ok(Some(spec)) => {
                    revise::sources_despite_cycle(&mut Pass::new(hub, placement, None, state), &spec).await
                }
                _ => None,
            };
            revise::announce_as_far_as_known(hub, placement, state, sources);
            let mut report = status::of_refused_spec(placement, &cause, &state.scope.grant, hub.now());
            report.wake_by(revoke_retry);
            hub.memory().pending_changes.follow(&placement.key);
            report.wake_by(gates::stop_teams_query(hub, &placement.key).await);
            report.wake_by(freeze::update(hub, placement, state, true).await);
            return Pass::new(hub, placement, None, state).publish(report).await;
        }
    };
    if !write::ensure_finalizer(hub.writer(), placement).await? {
        return Ok(Next::AwaitChange);
    }
    let mut pass = Pass::new(hub, placement, spec.as_deref(), state);
    pass.take_changes();
    let is_all_stale = pass.state.targets_generation != Some(placement.metadata.generation);
    let freeze_retry = freeze::update(hub, placement, pass.state, is_all_stale).await;

    if let Some(spec) = pass.spec {
        scope::update_picks(hub, placement, spec, pass.state);
    }
    let collection = revise::collect(&mut pass).await?; // source
    revise::update_revision(&mut pass, collection).await?; // revision
    hub.memory().pending_changes.finish_reading(&placement.key);
    pass.update_targets().await; // schedule and render, for the clusters that need it
    let mut decisions = pass.decide().await?; // rollout
    if past::roll_back_on_failure(&mut pass, &decisions.plan).await {
        let report = status::of_new_rollback(placement, &pass.state.revision, hub.now());
        return pass.publish(report).await;
    }
    let fallback = past::plan_fallback(&mut pass, &decisions.plan).await?;
    pass.write(&mut decisions, fallback).await; // write
    past::record(&mut pass, &decisions.plan).await;
    if pass.is_finished(&decisions) {
        write::remove_finalizer(hub.writer(), placement, hub.now()).await?;
        return Ok(Next::AwaitChange);
    }
    let mut report = pass.report(&decisions); // status
    report.wake_by(freeze_retry);
    report.wake_by(revoke_retry);
    pass.publish(report).await
}
