//! Takes one change to a release through its phases. Each hook runs once, since its start and end are on record.

use pennant_api::Reason;
use pennant_runtime::Outcome;

use super::{
    hooks::{Hooks, Unfinished},
    progress::Progress,
    step::{Decision, Gate, Step, Wanted, retry_advice},
};
use crate::member::release::{
    hook::Event,
    record::{Change, HookRun, Phase, Record, Settings},
    state::{Interruption, State},
};

/// For a release that is rendered. Without `progress`, nothing moves on.
pub fn decide(state: &State, wanted: &Wanted, progress: Option<Progress>) -> Decision {
    let mut record = state.record.clone();
    let is_outdated = switch_to(&mut record, &wanted.content.change, wanted.work.spec.is_rollback);
    let hooks = Hooks {
        all: &wanted.content.hooks,
        timeout: wanted.hook_timeout(),
        creates_namespace: wanted.chart.is_some_and(|chart| chart.create_namespace),
        cause: state.hook_cause.as_deref(),
        advice: format!("change the content, or remove the cause and {}", retry_advice(wanted.work)),
    };
    if is_outdated && let Some(started) = &state.record.run.started {
        let message = started.awaited();
        return Decision {
            gate: Gate::Objects,
            applied: Some(Outcome::reconciling(Reason::HookRunning, message)),
            step: Some(Step::AwaitHook { timeout: hooks.timeout }),
            interruption: Interruption::UnlessRunning,
            ..Decision::default()
        };
    }
    let mut decision = loop {
        if let Some(decision) = take_phase(&mut record, wanted, &hooks, progress) {
            break decision;
        }
    };
    if let Some(chart) = wanted.chart.filter(|_| decision.gate < Gate::Objects) {
        record.is_delivered = true;
        record.settings = Settings {
            entry: chart.entry.clone(),
            patches: chart.patches.clone(),
            hook_timeout: wanted.hook_timeout(),
        };
    }
    if progress.is_some() && record != state.record {
        decision.step = Some(Step::save(record));
    }
    decision
}

/// Makes this the record's change, unless it is finished. Returns whether it takes the place of another.
fn switch_to(record: &mut Record, id: &str, is_rollback: bool) -> bool {
    if record.change.as_ref().is_some_and(|change| change.id == id) {
        return false;
    }
    // The change that failed has left the objects alone, but what its hooks have done is to be taken back.
    if is_rollback && record.change.is_some() && record.run != HookRun::default() {
        record.finished = None;
    }
    let is_upgrade = record.is_installed;
    let change = Change { id: id.into(), is_upgrade, is_rollback, phase: Phase::Pre, is_loss_confirmed: false };
    record.change = Some(change).filter(|_| record.finished.as_deref() != Some(id));
    record.run = HookRun::default();
    true
}

/// Moves the record on to the next phase, or says what it stays in this one for.
fn take_phase(record: &mut Record, wanted: &Wanted, hooks: &Hooks, progress: Option<Progress>) -> Option<Decision> {
    let Some(change) = record.change.clone() else { return Some(Decision::default()) };
    let (pre, post) = match change {
        Change { is_upgrade: false, .. } => (Event::PreInstall, Event::PostInstall),
        Change { is_rollback: true, .. } => (Event::PreRollback, Event::PostRollback),
        Change { .. } => (Event::PreUpgrade, Event::PostUpgrade),
    };
    let has_begun = record.run != HookRun::default();
    let reached = progress.unwrap_or_default();
    let runs_tests = wanted.chart.is_some_and(|chart| chart.test) && hooks.has(Event::Test);

    let next = match change.phase {
        Phase::Pre => {
            if let Some(loss) = wanted.large_loss.filter(|_| !change.is_loss_confirmed) {
                if !wanted.work.delivery.is_confirmed() {
                    let held = Outcome::stalled(
                        Reason::RemovalHeld,
                        format!("nothing is changed until this is confirmed: {loss}"),
                    );
                    return Some(Decision { gate: Gate::Objects, applied: Some(held), ..Decision::default() });
                }
                record.change = Some(Change { is_loss_confirmed: true, ..change });
                return None;
            }
            if let Some(Unfinished { outcome, step }) = hooks.run(pre, &record.run) {
                let step = step.filter(|_| has_begun || reached.may_begin);
                return Some(Decision { gate: Gate::Objects, applied: Some(outcome), step, ..Decision::default() });
            }
            record.finished = None;
            // Until its post-install hooks have succeeded, a correction is another try at installing.
            record.is_installed |= !hooks.has(post);
            Some(Phase::Post)
        }
        Phase::Post => {
            if let Some(Unfinished { outcome, step }) = hooks.run(post, &record.run) {
                let waits = wanted.chart.is_some_and(|chart| chart.wait);
                let decision = Decision { gate: Gate::LaterWaves, ..Decision::default() };
                if has_begun || (reached.is_applied && (reached.is_available || !waits)) {
                    return Some(Decision { applied: Some(outcome), step, ..decision });
                }
                let pending =
                    Outcome::reconciling(Reason::HookRunning, format!("the {post} hooks wait for the objects"));
                return Some(Decision { available: Some(pending), ..decision });
            }
            record.is_installed = true;
            Some(Phase::Test)
        }
        Phase::Test => {
            if runs_tests && let Some(Unfinished { outcome, step }) = hooks.run(Event::Test, &record.run) {
                let step = step.filter(|_| has_begun || (reached.is_applied && reached.is_available));
                return Some(Decision { available: Some(outcome), step, ..Decision::default() });
            }
            record.finished = Some(change.id.clone());
            None
        }
    };
    record.change = next.map(|phase| Change { phase, ..change });
    record.run = HookRun::default();
    None
}
