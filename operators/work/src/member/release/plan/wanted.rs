//! Decides for a release that a Work names: who holds it, when it is rendered, and whether it has lost too much.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use pennant_api::{Reason, placement::Confirm, work::WorkChart};
use pennant_manifest::Identity;
use pennant_runtime::{Outcome, text};

use super::{
    change,
    progress::Progress,
    step::{Decision, Gate, Step, Wanted, retries, retry_advice},
};
use crate::member::{
    model::applied_work::AppliedWork,
    release::{
        record::{Holder, HookRun, Leaving, Record},
        state::{Interruption, State},
    },
};

/// How often a render may be running when the agent stops, before it is taken for the cause.
const MOST_STARTS: u32 = 3;
/// How often a missing namespace is created, and Helm's own record is looked for while there is one.
const CHECK_INTERVAL: Duration = Duration::from_secs(15);

/// Before a pass there is no `progress`, and only the gate counts.
pub fn decide(state: &State, wanted: &Wanted, progress: Option<Progress>, now: Instant) -> Decision {
    let is_preview = wanted.work.spec.policy.preview;
    let is_rendered = wanted.chart.is_none() || state.has_rendered(wanted.input);
    let mut decision = match (wanted.chart, &wanted.content.flaw) {
        (Some(chart), _) if !is_rendered => unrendered(state, wanted, chart, progress),
        (_, Some(flaw)) => Decision {
            gate: Gate::Everything,
            applied: Some(flaw.clone()),
            is_unrendered: flaw.reason == Reason::TooLarge,
            ..Decision::default()
        },
        _ if is_preview => Decision::default(),
        _ => change::decide(state, wanted, progress),
    };
    if let Some(holder) = wanted.other_holder {
        return follow(state, wanted, holder, decision);
    }
    if let Some(step) = claim(state, wanted) {
        let message = "preparing the release";
        let reason = if wanted.chart.is_some() { Reason::Rendering } else { Reason::HookRunning };
        decision.applied = Some(Outcome::reconciling(reason, message));
        decision.gate = decision.gate.max(Gate::Objects);
        decision.step = Some(step);
    } else if let Some(record) = state.record.retried(&retries(wanted.work)) {
        // What the last try ended in must not be reported for this generation.
        decision.applied = Some(Outcome::reconciling(Reason::Rendering, "trying again"));
        decision.gate = decision.gate.max(Gate::Objects);
        decision.step = Some(Step::save(record));
    } else if is_rendered && !is_preview && decision.step.is_none() {
        check(state, wanted, progress.unwrap_or_default(), now, &mut decision);
    }
    decision
}

fn claim(state: &State, wanted: &Wanted) -> Option<Step> {
    let Wanted { work, content, .. } = wanted;
    let record = &state.record;
    if work.spec.policy.preview {
        return None;
    }
    if let Some(leaving) = record.leaving {
        let mut record = Record { leaving: None, ..record.clone() };
        // Its delete hooks may have wiped what its install hooks had made.
        if leaving != Leaving::LivesOn {
            record = Record { is_installed: false, finished: None, change: None, run: HookRun::default(), ..record };
        }
        return Some(Step::save(record));
    }
    let holder = Holder { name: work.name.clone(), uid: work.uid.clone() };
    if record.holder.as_ref() == Some(&holder) {
        return None;
    }
    let objects = content.objects.iter().map(|&at| work.spec.manifests[at].clone()).collect();
    Some(Step::Claim {
        holder,
        objects,
        change: content.change.clone(),
        retries: retries(work).into_iter().cloned().collect(),
    })
}

/// A second Work shares the holder's objects, so that it can take the release over when that one goes.
fn follow(state: &State, wanted: &Wanted, holder: &str, decision: Decision) -> Decision {
    let decision = Decision { step: None, ..decision };
    if wanted.chart.is_none() {
        // The holder's post- hooks wait for this part to be applied, so it must not wait for them.
        let may_go = decision.gate < Gate::Objects && state.record.is_held_by(holder);
        let waiting = Outcome::reconciling(Reason::HookRunning, format!("waiting for the hooks in Work {holder}"));
        return if may_go {
            Decision::default()
        } else {
            Decision { gate: Gate::Objects, applied: Some(waiting), ..decision }
        };
    }
    let is_of_others = state.record.render.as_ref().is_none_or(|render| render.input != wanted.input);
    if !is_of_others {
        return decision;
    }
    let message =
        format!("it belongs to Work {holder}, which has another chart or other values for it; remove one of them");
    let is_at_rest = state.record.is_delivered && state.render().is_some();
    Decision {
        gate: if is_at_rest { Gate::LaterWaves } else { Gate::Objects },
        applied: Some(Outcome::stalled(Reason::Conflict, message)),
        is_unrendered: false,
        ..decision
    }
}

fn unrendered(state: &State, wanted: &Wanted, chart: &WorkChart, progress: Option<Progress>) -> Decision {
    let record = &state.record;
    let waiting = |outcome: Outcome, gate, step| Decision {
        gate,
        available: Some(outcome.clone()).filter(|_| state.render().is_none()),
        applied: Some(outcome),
        is_unrendered: true,
        step,
        interruption: Interruption::UnlessRunning,
        again_at: None,
    };
    let rendering = |message: &str| Outcome::reconciling(Reason::Rendering, message);
    let failed = |message: String| Outcome::stalled(Reason::RenderFailed, message);
    let render = || Step::Render { chart: Box::new(chart.clone()), input: wanted.input.into() };

    if let Some(started) = &record.run.started {
        let message = started.awaited();
        let step = Step::AwaitHook { timeout: wanted.hook_timeout() };
        return waiting(Outcome::reconciling(Reason::HookRunning, message), Gate::Everything, Some(step));
    }
    if let Some(restored) = record.rolled_back(wanted.input).filter(|_| wanted.work.spec.is_rollback) {
        return waiting(rendering("going back to an earlier render"), Gate::Everything, Some(Step::save(restored)));
    }
    if let Some(attempt) = record.attempt.as_ref().filter(|attempt| attempt.input == wanted.input) {
        if let Some(failure) = &attempt.failure {
            return waiting(failed(failure.clone()), Gate::Everything, None);
        }
        if attempt.starts >= MOST_STARTS && !state.is_busy {
            let message = format!(
                "the agent stopped {MOST_STARTS} times while it rendered this chart; raise its memory limit in \
                 spec.agent.resources, and {}",
                retry_advice(wanted.work)
            );
            return waiting(failed(message), Gate::Everything, None);
        }
    }
    // A change that never reached the objects is taken back without a trace.
    if record.previous.as_ref().is_some_and(|it| it.input == wanted.input)
        && state.previous_render().is_some()
        && !record.is_stale
    {
        let restored = Record { render: record.previous.clone(), previous: None, is_delivered: true, ..record.clone() };
        return waiting(rendering("going back to the last render"), Gate::Everything, Some(Step::save(restored)));
    }
    // The kind that it lacks may come from the Work's other manifests, which must go ahead then.
    let lacks_kind = state.trouble.as_ref().filter(|trouble| trouble.outcome.reason == Reason::UnknownKind);
    if let Some(trouble) = lacks_kind {
        return waiting(trouble.outcome.clone(), Gate::Objects, Some(render()));
    }
    if state.first_crds(wanted.input).is_some() {
        let step = progress.filter(|progress| progress.has_crds).map(|_| render());
        return waiting(rendering("its CRDs come first"), Gate::Objects, step);
    }
    waiting(rendering("it is being rendered"), Gate::Everything, Some(render()))
}

fn check(state: &State, wanted: &Wanted, progress: Progress, now: Instant, decision: &mut Decision) {
    let creates_namespace = wanted.chart.is_some_and(|chart| chart.create_namespace) && progress.lacks_namespace;
    if !creates_namespace && state.record.helm_record.is_none() {
        return;
    }
    match state.checked_at.map(|at| at + CHECK_INTERVAL).filter(|due| *due > now) {
        Some(due) => decision.again_at = Some(due),
        None => decision.step = Some(Step::Check { creates_namespace }),
    }
}

/// What the last render lacks of the one before, if nobody has spelled that out and it is more than half.
pub fn large_loss(state: &State, chart: &WorkChart, applied_work: Option<&AppliedWork>) -> Option<String> {
    let (before, after, applied_work) = (state.previous_render()?, state.render()?, applied_work?);
    let staying: HashSet<_> = after.objects.iter().map(|manifest| &manifest.identity).collect();
    let lost = before.objects.iter().map(|manifest| &manifest.identity).filter(|object| !staying.contains(object));
    let is_there = |object: &Identity| {
        applied_work.entry(object).is_some() || applied_work.entry(&object.clone().scoped(false, "")).is_some()
    };
    let lost = lost.filter(|object| is_there(object)).count();
    let is_large = match chart.confirm_removal {
        Confirm::Many => chart.entry == state.record.settings.entry && lost >= 3 && 2 * lost > before.objects.len(),
        Confirm::Always => lost > 0,
        Confirm::Never => false,
    };
    is_large
        .then(|| format!("chart {} has lost {lost} of its {}", chart.name, text::count(before.objects.len(), "object")))
}
