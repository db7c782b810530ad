//! Takes the candidates past the guards, and then each batch of them through its attempts.

use std::collections::VecDeque;

use pennant_runtime::Result;

use super::tally::{self, Removed, Unfinished};
use crate::member::{
    model::{observed::HubSync, owners::Owner},
    plan::{
        deletion::{self, Decision, Evidence, GRACE, Guards, Hold, PruneCandidate, WaitReason},
        order::{self, ATTEMPTS},
        pass::Pass,
        removal::PendingRemoval,
        step::{Action, Look, Plan, Then},
    },
};

/// Plans on with the reason why some objects are left, if any are.
type Done = Then<Option<Unfinished>>;

pub fn start(pass: &mut Pass, candidates: Vec<PruneCandidate>, hold: Option<Hold>, done: Done) -> Plan {
    let may_delete = candidates.iter().any(PruneCandidate::may_be_deleted);
    let guards = Guards { hold, may_delete, spec_age: pass.spec_age(), in_sync_with_hub: None };
    pass_guards(pass, candidates, guards, done)
}

/// Nothing is read for as long as the answer would be to wait anyway.
fn pass_guards(pass: &mut Pass, candidates: Vec<PruneCandidate>, guards: Guards, done: Done) -> Plan {
    match (deletion::decide(&guards, &Evidence::Unread), pass.owner().cloned()) {
        (Decision::Wait(WaitReason::Held(hold)), _) => done.plan(pass, Some(Unfinished::Held(hold))),
        // Without an AppliedWork, the Work owns nothing.
        (_, None) => done.plan(pass, None),
        (Decision::Wait(WaitReason::GracePeriod { left }), _) => {
            pass.requeue_at(pass.now.instant + left);
            let unfinished = tally::not_begun(pass, &candidates);
            done.plan(pass, Some(unfinished))
        }
        (Decision::Wait(WaitReason::HubSyncUnchecked), _) => {
            let then = Then::new(move |pass, HubSync { knows_all_works, work }| {
                let is_in_sync = knows_all_works && work.is_some_and(|work| work.asks_the_same_as(&pass.work));
                pass_guards(pass, candidates, Guards { in_sync_with_hub: Some(is_in_sync), ..guards }, done)
            });
            Plan::Observe(Look::HubSync { since: pass.work.spec.first_seen + GRACE, then })
        }
        (Decision::Wait(WaitReason::HubOutOfSync), _) => {
            pass.requeue.with_backoff = true;
            let unfinished = tally::not_begun(pass, &candidates);
            done.plan(pass, Some(unfinished))
        }
        (_, Some(owner)) => {
            let waiting = order::for_removing(candidates, |candidate| &candidate.identity);
            Batches { owner, guards, waiting, finished: Vec::new(), done }.next_batch(pass)
        }
    }
}

struct Batches {
    owner: Owner,
    guards: Guards,
    waiting: VecDeque<Vec<PruneCandidate>>,
    finished: Vec<Removed>,
    done: Done,
}

impl Batches {
    fn next_batch(mut self, pass: &mut Pass) -> Plan {
        let Some(batch) = self.waiting.pop_front() else {
            let unfinished = tally::finished(pass, self.finished);
            return self.done.plan(pass, unfinished);
        };
        self.remove(pass, batch, 1)
    }

    fn remove(self, pass: &Pass, batch: Vec<PruneCandidate>, attempt: u32) -> Plan {
        let first_seen = pass.work.spec.first_seen;
        let pending = |candidate: &PruneCandidate| {
            PendingRemoval::unwanted(self.owner.clone(), candidate.clone(), self.guards.clone(), first_seen)
        };
        let removals = batch.iter().map(pending).collect();
        let then = Then::new(move |pass, results| self.take_results(pass, batch, attempt, results));
        Plan::Execute(Action::Remove(removals, then))
    }

    fn take_results(
        mut self,
        pass: &mut Pass,
        batch: Vec<PruneCandidate>,
        attempt: u32,
        results: Vec<Result<Option<Decision>>>,
    ) -> Plan {
        let mut to_repeat = Vec::new();
        for (candidate, result) in batch.into_iter().zip(results) {
            match result {
                Err(error) if error.is_conflict() && attempt < ATTEMPTS => to_repeat.push(candidate),
                Err(error) if error.is_not_found() => self.finished.push(Removed { candidate, result: Ok(None) }),
                result => self.finished.push(Removed { candidate, result }),
            }
        }
        if to_repeat.is_empty() { self.next_batch(pass) } else { self.remove(pass, to_repeat, attempt + 1) }
    }
}
