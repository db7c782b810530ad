//! Takes the candidates past the guards, and then each batch of them through its attempts: read, decide, write.

use std::collections::VecDeque;

use pennant_runtime::Result;

use super::tally::{self, Removed, Unfinished};
use crate::member::{
    model::{
        observed::{HubSync, RecordedObjects},
        owners::Owner,
    },
    plan::{
        deletion::{self, Decision, Evidence, Facts, GRACE, Guards, Hold, PruneCandidate, WaitReason},
        order::{self, ATTEMPTS},
        pass::Pass,
        removal,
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

/// A candidate of the batch at hand.
struct Slot {
    candidate: PruneCandidate,
    progress: Progress,
}

enum Progress {
    ToRead,
    Writing(Decision),
    /// With no decision if the object is gone, or is not the one that the Work had.
    Finished(Result<Option<Decision>>),
}

impl Batches {
    fn next_batch(mut self, pass: &mut Pass) -> Plan {
        let Some(batch) = self.waiting.pop_front() else {
            let unfinished = tally::finished(pass, self.finished);
            return self.done.plan(pass, unfinished);
        };
        let batch = batch.into_iter().map(|candidate| Slot { candidate, progress: Progress::ToRead }).collect();
        self.read(pass, batch, 1)
    }

    fn read(mut self, pass: &mut Pass, mut batch: Vec<Slot>, attempt: u32) -> Plan {
        let identifiers: Vec<_> = to_read(&mut batch).map(|slot| slot.candidate.entry.identifier.clone()).collect();
        if !identifiers.is_empty() {
            let then = Then::new(move |pass, found| self.decide(pass, batch, attempt, found));
            return Plan::Observe(Look::RecordedObjects(identifiers, then));
        }
        for Slot { candidate, progress } in batch {
            if let Progress::Finished(result) = progress {
                self.finished.push(Removed { candidate, result });
            }
        }
        self.next_batch(pass)
    }

    fn decide(self, pass: &mut Pass, mut batch: Vec<Slot>, attempt: u32, found: RecordedObjects) -> Plan {
        let RecordedObjects { objects, works } = found;
        let mut removes = Vec::new();
        for (Slot { candidate, progress }, found) in to_read(&mut batch).zip(objects) {
            let Ok(Some(found)) = found else {
                *progress = Progress::Finished(found.map(|_| None));
                continue;
            };
            let Some(facts) = Facts::gather(candidate, &found.live, &self.owner, &works, pass.spec_age()) else {
                *progress = Progress::Finished(Ok(None));
                continue;
            };
            let decision = deletion::decide(&self.guards, &Evidence::Read(facts));
            *progress = match removal::write(&decision, &found, &candidate.entry, &self.owner) {
                Some(remove) => {
                    removes.push(remove);
                    Progress::Writing(decision)
                }
                None => Progress::Finished(Ok(Some(decision))),
            };
        }
        let then = Then::new(move |pass, results| self.take_results(pass, batch, attempt, results));
        Plan::Execute(Action::Remove(removes, then))
    }

    fn take_results(self, pass: &mut Pass, mut batch: Vec<Slot>, attempt: u32, results: Vec<Result<()>>) -> Plan {
        let mut results = results.into_iter();
        for slot in &mut batch {
            if let Progress::Writing(decision) = &slot.progress
                && let Some(result) = results.next()
            {
                slot.progress = match result {
                    Ok(()) => Progress::Finished(Ok(Some(decision.clone()))),
                    Err(error) if error.is_conflict() && attempt < ATTEMPTS => Progress::ToRead,
                    Err(error) if error.is_not_found() => Progress::Finished(Ok(None)),
                    Err(error) => Progress::Finished(Err(error)),
                };
            }
        }
        self.read(pass, batch, attempt + 1)
    }
}

fn to_read(batch: &mut [Slot]) -> impl Iterator<Item = &mut Slot> {
    batch.iter_mut().filter(|slot| matches!(slot.progress, Progress::ToRead))
}
