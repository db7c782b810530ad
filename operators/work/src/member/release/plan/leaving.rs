//! Decides for a release that its holder no longer wants: its delete hooks, and what becomes of its record.

use pennant_api::{Reason, work::Removal};
use pennant_runtime::Outcome;

use super::{
    hooks::{Hooks, Unfinished},
    step::{Decision, Gate, Step, retries, retry_advice},
};
use crate::{
    member::{
        model::{gates::Farewell, work::Work},
        release::{
            hook::{self, Event, Hook},
            record::{HookRun, Leaving, Record},
            state::{Interruption, State},
        },
    },
    work_deletion::WorkDeletion,
};

/// What a pass has found of the release's objects.
#[derive(Clone, Copy)]
pub struct Remains {
    pub has_objects: bool,
    pub farewell: Option<Farewell>,
}

/// With any gate but `Open`, the release's objects are not deleted. Before a pass there are no `remains`.
pub fn decide(state: &State, work: &Work, hooks: &[Hook], lives_on: bool, remains: Option<Remains>) -> Decision {
    let record = &state.record;
    let advice = format!("remove the cause and {}, or set policy.deletion to None", retry_advice(work));
    let timeout = record.settings.hook_timeout.clone();
    let hooks = Hooks { all: hooks, timeout, creates_namespace: false, cause: state.hook_cause.as_deref(), advice };
    let is_gone = remains.is_some_and(|remains| !remains.has_objects);
    let go_to =
        |leaving| Some(Step::save(Record { leaving: Some(leaving), run: HookRun::default(), ..record.clone() }));
    let underway = || Some(Outcome::reconciling(Reason::Deleting, "it is being uninstalled"));
    let open = |step| Decision { step, interruption: Interruption::Abandon, ..Decision::default() };

    let (event, next) = match record.leaving {
        None if is_gone => return open(Some(let_go(record, work))),
        // At any point, since a delete hook may wait long for its retry.
        None | Some(Leaving::PreDelete | Leaving::Objects) if lives_on => {
            return Decision { gate: Gate::Objects, ..open(Some(spare(record))) };
        }
        None => {
            let step = match remains.and_then(|remains| remains.farewell) {
                Some(Farewell::Uninstall) if !skips_hooks(work) => go_to(Leaving::PreDelete),
                Some(_) => Some(spare(record)),
                None => None,
            };
            // A hook of its last change goes on, in case the release passes to another Work.
            let interruption = if step.is_some() { Interruption::Abandon } else { Interruption::None };
            return Decision { gate: Gate::Objects, step, interruption, ..Decision::default() };
        }
        Some(Leaving::LivesOn) => return open(is_gone.then(|| let_go(record, work))),
        Some(Leaving::PreDelete) if skips_hooks(work) => return open(Some(spare(record))),
        Some(Leaving::Objects | Leaving::PostDelete) if skips_hooks(work) => {
            return open(is_gone.then_some(Step::Forget));
        }
        Some(Leaving::Objects) if is_gone => {
            return Decision { applied: underway(), ..open(go_to(Leaving::PostDelete)) };
        }
        Some(Leaving::Objects) => return Decision { applied: underway(), ..open(None) },
        Some(Leaving::PreDelete) => (Event::PreDelete, go_to(Leaving::Objects)),
        Some(Leaving::PostDelete) => (Event::PostDelete, Some(Step::Forget)),
    };
    let (applied, step) = match (record.retried(&retries(work)), hooks.run(event, &record.run)) {
        (Some(retried), _) => (underway(), Some(Step::save(retried))),
        (None, Some(Unfinished { outcome, step })) => (Some(outcome), step),
        (None, None) => (underway(), next),
    };
    Decision { gate: Gate::Objects, applied, step, ..Decision::default() }
}

/// The hooks of an unfinished change go on with the next Work, but not those of a deletion.
fn spare(record: &Record) -> Step {
    let run = if record.leaving.is_none() { record.run.clone() } else { HookRun::default() };
    Step::save(Record { leaving: Some(Leaving::LivesOn), run, ..record.clone() })
}

/// For a part of a placement whose hooks another part runs.
pub fn follow(state: &State, work: &Work, hooks: &[Hook]) -> Decision {
    let is_before_objects = matches!(state.record.leaving, None | Some(Leaving::PreDelete));
    if !is_before_objects || skips_hooks(work) || hook::of_event(hooks, Event::PreDelete).is_empty() {
        return Decision::default();
    }
    let waiting = Outcome::reconciling(Reason::Deleting, "waiting for the placement's pre-delete hooks");
    Decision { gate: Gate::Objects, applied: Some(waiting), ..Decision::default() }
}

fn skips_hooks(work: &Work) -> bool {
    let policy = &work.spec.policy;
    match work.deletion {
        None => policy.deletion == Removal::None || policy.prune == Removal::None,
        Some(WorkDeletion::Confirmed) => policy.deletion == Removal::None || policy.preview,
        Some(_) => true,
    }
}

/// The record stays for the next Work that names the release, if there is anything to pass on.
fn let_go(record: &Record, work: &Work) -> Step {
    let has_nothing_to_pass_on = if record.is_of_chart() {
        !record.is_installed && !record.is_delivered && record.crds.is_empty()
    } else {
        work.stays()
    };
    if has_nothing_to_pass_on {
        return Step::Forget;
    }
    Step::save(Record { holder: None, leaving: None, ..record.clone() })
}
