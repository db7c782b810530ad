//! Sums up a pass's removals: what leaves the inventory, which Events say so, and why some objects are left.

use std::{collections::BTreeMap, ops::ControlFlow, time::Duration};

use pennant_api::Reason;
use pennant_manifest::Identity;
use pennant_runtime::{Error, Outcome, Result, text};

use crate::{
    member::{
        model::{apply_result::ApplyResult, writes::Notice},
        plan::{
            clearance,
            deletion::{Cause, Decision, PruneCandidate, Release, Spared, WaitReason},
            pass::Pass,
        },
    },
    work_deletion::WorkDeletion,
};

/// How often an object that waits for another Work is looked at.
const HANDOVER_POLL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Tally {
    /// The objects that were deleted or released, by the Event's reason and by why.
    removed: BTreeMap<(Reason, String), Vec<Identity>>,
    unasked: Vec<PruneCandidate>,
    failure: Option<Outcome>,
    /// What the first object that is left for any other cause waits for.
    waiting: Option<String>,
    /// An object of an earlier step, which another part has yet to remove.
    pub awaited_elsewhere: Option<Identity>,
}

impl Tally {
    /// Takes an object that is dealt with out of the inventory. Breaks if later steps must wait for this one. There is
    /// no decision if the object is gone, or is not the one that the Work had.
    pub fn add(
        &mut self,
        pass: &mut Pass,
        candidate: PruneCandidate,
        result: Result<Option<Decision>>,
    ) -> ControlFlow<()> {
        match result {
            Ok(Some(Decision::Wait(reason))) => return self.wait(pass, candidate, &reason),
            Err(error) if !can_be_given_up(pass, &candidate, &error) => {
                pass.requeue.with_backoff = true;
                self.failure = Some(failure(&candidate.identity, &error));
                return ControlFlow::Break(());
            }
            Ok(Some(Decision::Delete)) if pass.work.spec.undo.is_some() => {
                self.note(Reason::Deleted, "which a change that cut the agent off had created".into(), &candidate);
            }
            Ok(Some(Decision::Delete)) => self.note_deleted(&candidate),
            Ok(Some(Decision::Release(Release::Wholly(spared)))) => {
                self.note(Reason::Released, why_released(spared, candidate.cause), &candidate);
            }
            Ok(Some(Decision::Release(Release::ForNextOwner(next)))) => {
                self.note(Reason::Released, format!("for {next} to pick up"), &candidate);
            }
            Ok(Some(Decision::Release(Release::ToOtherOwners { .. }))) => {
                self.note(Reason::Released, "to the other Works that list them".into(), &candidate);
            }
            Ok(None) | Err(_) => {}
        }
        pass.inventory.remove(&candidate.identity);
        ControlFlow::Continue(())
    }

    pub fn note_deleted(&mut self, candidate: &PruneCandidate) {
        self.note(Reason::Deleted, format!("since {}", why_unwanted(candidate.cause)), candidate);
    }

    fn note(&mut self, reason: Reason, why: String, candidate: &PruneCandidate) {
        self.removed.entry((reason, why)).or_default().push(candidate.identity.clone());
    }

    fn wait(&mut self, pass: &mut Pass, candidate: PruneCandidate, reason: &WaitReason) -> ControlFlow<()> {
        let object = &candidate.identity;
        let waiting = match reason {
            WaitReason::HubUnasked => {
                self.unasked.push(candidate);
                return ControlFlow::Break(());
            }
            WaitReason::WasThereBefore => return ControlFlow::Continue(()),
            WaitReason::Handover | WaitReason::Undeclared(_) => {
                pass.requeue_at(pass.now.instant + HANDOVER_POLL);
                self.waiting.get_or_insert(match reason {
                    WaitReason::Undeclared(work) => {
                        format!("waiting to learn whether Work {work} wants {object}; if that lasts, see its status")
                    }
                    _ => format!("waiting for another Work to take {object}"),
                });
                return ControlFlow::Continue(());
            }
            WaitReason::Terminating => format!("waiting for {object} to go; if that lasts, see its finalizers"),
            WaitReason::HubOutOfSync | WaitReason::Held(_) | WaitReason::ObjectUnread => {
                format!("removing {object} once the agent has caught up with the hub")
            }
        };
        pass.requeue.with_backoff = true;
        self.waiting.get_or_insert(waiting);
        ControlFlow::Break(())
    }

    /// Why some objects are left, if any are. The `untouched` ones are of steps that have not begun.
    pub fn finish(self, pass: &mut Pass, untouched: &[PruneCandidate]) -> Option<Outcome> {
        for ((reason, why), objects) in self.removed {
            let verb = if reason == Reason::Deleted { "deleted" } else { "released" };
            for objects in text::lists_for_events(objects) {
                pass.notices.push(Notice::Event { reason, message: format!("{verb} {objects}, {why}") });
            }
        }
        if !self.unasked.is_empty() {
            let left = || self.unasked.iter().chain(untouched);
            clearance::ask(pass, left());
            let asking = removing(pass, left(), &clearance::awaited(pass).unwrap_or_default());
            return self.failure.or(Some(asking));
        }
        pass.requeue.with_backoff |= self.awaited_elsewhere.is_some();
        let elsewhere = self.awaited_elsewhere.map(|object| format!("waiting for another part to remove {object}"));
        self.failure.or(self.waiting.or(elsewhere).map(|message| underway(pass, message)))
    }
}

pub fn removing<'a>(pass: &Pass, candidates: impl Iterator<Item = &'a PruneCandidate>, when: &str) -> Outcome {
    let mut objects: Vec<_> = candidates.map(|candidate| &candidate.identity).collect();
    objects.sort();
    underway(pass, format!("removing {} {when}", text::list(objects, 3)))
}

fn why_unwanted(cause: Cause) -> &'static str {
    if cause.is_listed { "the Work was deleted" } else { "the Work no longer lists them" }
}

fn why_released(spared: Spared, cause: Cause) -> String {
    let unwanted = why_unwanted(cause);
    match spared {
        Spared::ByPolicy if cause.is_inherited => "which only an earlier Work of this name listed".into(),
        Spared::ByPolicy if cause.deletion == Some(WorkDeletion::Release) => "as the hub ordered".into(),
        Spared::ByPolicy => format!("since {unwanted} and its policy spares them"),
        Spared::ByRollback => format!("since {unwanted} and a rollback deletes nothing that holds data"),
        Spared::ByMark(mark) => format!("since {unwanted} and they are marked with {mark}"),
        Spared::ByOwner => format!("since {unwanted} and they have another owner"),
        Spared::AsWanted => "since they, or objects that would go with them, are still wanted".into(),
    }
}

/// Rights that never sufficed to create an object, or no longer do to release it, must not hold a Work up.
fn can_be_given_up(pass: &Pass, candidate: &PruneCandidate, error: &Error) -> bool {
    let was_never_created = candidate.entry.uid.is_none();
    let is_last_release = pass.work.deletion.is_some() && !candidate.may_be_deleted();
    error.is_forbidden() && (was_never_created || is_last_release)
}

fn failure(object: &Identity, error: &Error) -> Outcome {
    let Outcome { verdict, message, .. } = ApplyResult::of_failure(error.code(), &error.cause.to_string()).outcome;
    Outcome::new(verdict, Reason::RemovalFailed, format!("cannot remove {object}: {message}"))
}

fn underway(pass: &Pass, message: String) -> Outcome {
    let reason = if pass.work.deletion.is_some() { Reason::Deleting } else { Reason::Pruning };
    Outcome::reconciling(reason, message)
}
