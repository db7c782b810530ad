//! Removes candidates step by step, in the reverse of the order of applying. One step's objects are gone before the next
//! begins, in all parts of a placement.

use std::collections::{HashMap, VecDeque};

use pennant_manifest::Identity;
use pennant_runtime::{Outcome, Result};

use super::{
    tally::{self, Tally},
    uninstall::{self, Evidence},
};
use crate::member::{
    model::{
        applied_work::identity,
        observed::{HubSync, Peer},
        owners::Owner,
    },
    plan::{
        clearance,
        deletion::{Decision, Guards, HubSays, PruneCandidate, WaitReason},
        order::{self, ATTEMPTS, RemovalStep},
        pass::Pass,
        removal::PendingRemoval,
        step::{Action, Look, Plan, Then},
    },
};

/// Plans on with the reason why some objects are left, if any are.
type Done = Then<Option<Outcome>>;

pub fn start(pass: &mut Pass, candidates: Vec<PruneCandidate>, others: Vec<Peer>, done: Done) -> Plan {
    // Without an AppliedWork, the Work owns nothing.
    let Some(owner) = pass.owner().cloned() else { return done.plan(pass, None) };
    let may_delete = candidates.iter().any(PruneCandidate::may_be_deleted);
    if may_delete && let Some(awaited) = clearance::awaited(pass) {
        let outcome = tally::removing(pass, candidates.iter(), &awaited);
        return done.plan(pass, Some(outcome));
    }
    let steps = Steps {
        owner,
        answers: clearance::answers(pass),
        is_in_sync_with_hub: false,
        in_other_parts: others
            .iter()
            .filter(|other| other.work.is_other_part_of(&pass.work))
            .flat_map(leaving)
            .collect(),
        waiting: order::for_removing(candidates, |candidate| RemovalStep::of(&candidate.identity, &pass.work.spec)),
        blocked_after: None,
        tally: Tally::default(),
        done,
    };
    if !may_delete || steps.answers.is_empty() {
        return steps.begin(pass, &others);
    }
    Plan::Observe(Look::HubSync(Then::new(move |pass, HubSync { knows_all_works, work }| {
        let is_in_sync_with_hub = knows_all_works && work.is_some_and(|work| work.asks_the_same_as(&pass.work));
        Steps { is_in_sync_with_hub, ..steps }.begin(pass, &others)
    })))
}

/// What another part has yet to remove.
fn leaving(Peer { work, applied_work }: &Peer) -> impl Iterator<Item = (RemovalStep, Identity)> {
    let records = applied_work.iter().filter(|stored| !stored.terminating && work.spec.flaw.is_none());
    let objects = records.flat_map(|stored| &stored.status.applied_resources).map(|entry| identity(&entry.identifier));
    objects.filter(|object| work.wants(object).is_none()).map(|object| (RemovalStep::of(&object, &work.spec), object))
}

struct Steps {
    owner: Owner,
    answers: HashMap<Identity, HubSays>,
    is_in_sync_with_hub: bool,
    in_other_parts: Vec<(RemovalStep, Identity)>,
    waiting: VecDeque<Vec<PruneCandidate>>,
    /// The step that has left an object, so that no later one may begin.
    blocked_after: Option<RemovalStep>,
    tally: Tally,
    done: Done,
}

impl Steps {
    fn begin(self, pass: &mut Pass, others: &[Peer]) -> Plan {
        let candidates = self.waiting.iter().flatten().collect();
        let evidence =
            Evidence { candidates, answers: &self.answers, is_in_sync_with_hub: self.is_in_sync_with_hub, others };
        match uninstall::check(pass, &evidence) {
            Some(cause) => self.done.plan(pass, Some(cause)),
            None => self.next_batch(pass),
        }
    }

    fn next_batch(mut self, pass: &mut Pass) -> Plan {
        let Some(batch) = self.waiting.pop_front() else { return self.finish(pass) };
        let Some(step) = step_of(pass, &batch) else { return self.next_batch(pass) };
        let elsewhere = self.in_other_parts.iter().find(|(other, _)| *other < step);
        let elsewhere = elsewhere.filter(|_| batch.iter().any(PruneCandidate::may_be_deleted));
        let must_wait = self.blocked_after.is_some_and(|blocked| blocked < step) || elsewhere.is_some();
        // A finalizer may need the very network that a later step gives back.
        if must_wait && pass.work.spec.undo.is_none() {
            self.tally.awaited_elsewhere = elsewhere.map(|(_, object)| object.clone());
            self.waiting.push_front(batch);
            return self.finish(pass);
        }
        self.remove(pass, batch, step, 1)
    }

    fn remove(self, pass: &Pass, batch: Vec<PruneCandidate>, step: RemovalStep, attempt: u32) -> Plan {
        let pending = |candidate: &PruneCandidate| {
            let hub_says = self.answers.get(&candidate.identity).cloned();
            let guards = Guards { hold: None, hub_says, is_in_sync_with_hub: self.is_in_sync_with_hub };
            PendingRemoval::unwanted(self.owner.clone(), candidate.clone(), guards, pass.work.clone())
        };
        let removals = batch.iter().map(pending).collect();
        let then = Then::new(move |pass, results| self.take_results(pass, batch, step, attempt, results));
        Plan::Execute(Action::Remove(removals, then))
    }

    fn take_results(
        mut self,
        pass: &mut Pass,
        batch: Vec<PruneCandidate>,
        step: RemovalStep,
        attempt: u32,
        results: Vec<Result<Option<Decision>>>,
    ) -> Plan {
        // A dependency may run the operator that has to remove a finalizer.
        let has_later_steps = pass.work.spec.undo.is_none()
            && (self.has_steps_after(pass, step) || pass.work.delivery.precedes_dependencies);
        let mut to_repeat = Vec::new();
        for (candidate, result) in batch.into_iter().zip(results) {
            let result = match result {
                Err(error) if error.is_conflict() && attempt < ATTEMPTS => {
                    to_repeat.push(candidate);
                    continue;
                }
                // Only another look tells whether it is gone, or waits for a finalizer.
                Ok(Some(Decision::Delete)) if has_later_steps && attempt < ATTEMPTS => {
                    self.tally.note_deleted(&candidate);
                    to_repeat.push(candidate);
                    continue;
                }
                Ok(Some(Decision::Wait(WaitReason::Terminating))) if !has_later_steps => Ok(None),
                Err(error) if error.is_not_found() => Ok(None),
                result => result,
            };
            if self.tally.add(pass, candidate, result).is_break() {
                self.blocked_after = Some(step);
            }
        }
        if to_repeat.is_empty() { self.next_batch(pass) } else { self.remove(pass, to_repeat, step, attempt + 1) }
    }

    fn has_steps_after(&self, pass: &Pass, step: RemovalStep) -> bool {
        let own = self.waiting.back().and_then(|batch| step_of(pass, batch));
        own.into_iter().chain(self.in_other_parts.iter().map(|(other, _)| *other)).any(|other| other > step)
    }

    fn finish(self, pass: &mut Pass) -> Plan {
        let untouched: Vec<_> = self.waiting.into_iter().flatten().collect();
        let outcome = self.tally.finish(pass, &untouched);
        self.done.plan(pass, outcome)
    }
}

fn step_of(pass: &Pass, batch: &[PruneCandidate]) -> Option<RemovalStep> {
    batch.first().map(|candidate| RemovalStep::of(&candidate.identity, &pass.work.spec))
}
