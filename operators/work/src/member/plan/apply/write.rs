//! Writes what was decided for a batch: the intent first, then the objects, between two checks of their owner.

use pennant_api::Reason;
use pennant_runtime::{Error, Outcome};

use super::look::Decided;
use crate::member::{
    model::{
        owners::{self, Owner},
        writes::{Apply, ApplyResponse, Notice, Precondition},
    },
    plan::{
        checks::{self, Tracked},
        object::{
            absent,
            decision::{Change, ObjectDecision},
        },
        order::ATTEMPTS,
        pass::Pass,
        record,
        removal::PendingRemoval,
        step::{Action, Plan, Then},
    },
};

/// One try at a batch. The next one is for the objects that changed between the look and the write.
#[derive(Clone, Copy)]
pub struct Attempt {
    number: u32,
    pub skips_reading: bool,
}

impl Attempt {
    pub fn first(skips_reading: bool) -> Self {
        Self { number: 1, skips_reading }
    }

    pub fn next(self) -> Self {
        Self { number: self.number + 1, skips_reading: false }
    }

    fn is_last(self) -> bool {
        self.number >= ATTEMPTS
    }

    fn is_repeated_after(self, error: &Error) -> bool {
        // Only a look tells whether a refusal is about creating the object or about one that is there.
        self.skips_reading || (error.is_conflict() && !self.is_last())
    }
}

/// Plans on with the objects that need another attempt, or with the reason why the pass cannot go on.
type Done = Then<Result<Vec<Tracked>, Outcome>>;

struct Write {
    object: Tracked,
    decision: ObjectDecision,
}

struct Writing {
    attempt: Attempt,
    writes: Vec<Write>,
    to_repeat: Vec<Tracked>,
    done: Done,
}

pub fn start(pass: &mut Pass, decided: Vec<Decided>, attempt: Attempt, done: Done) -> Plan {
    let mut writing = Writing { attempt, writes: Vec::new(), to_repeat: Vec::new(), done };
    let mut has_new_intent = pass.owner().is_none();
    for Decided { object, decision } in decided {
        match decision {
            Ok(decision) => {
                let recorded = pass.inventory.get(&object.desired.identity);
                let is_recorded = recorded.is_some() && recorded == decision.entry.as_ref();
                if checks::accept(pass, &object, &decision) {
                    has_new_intent |= !is_recorded;
                    writing.writes.push(Write { object, decision });
                }
            }
            Err(error) if attempt.is_repeated_after(&error) => writing.to_repeat.push(object),
            Err(error) => checks::failed(pass, &object, &error, None),
        }
    }
    if writing.writes.is_empty() {
        writing.done.plan(pass, Ok(writing.to_repeat))
    } else if has_new_intent {
        writing.record_intent(pass)
    } else {
        writing.check_owner_before(pass)
    }
}

impl Writing {
    /// No object is touched before the AppliedWork says so, or a crash would lose where it came from.
    fn record_intent(self, pass: &mut Pass) -> Plan {
        let saved = Then::new(|pass, saved| match saved {
            Ok(()) => self.check_owner_before(pass),
            Err(failure) => self.stop(pass, failure),
        });
        record::save(pass, saved)
    }

    /// The garbage collector may be what removed a reference. Putting it back would have the object collected.
    fn check_owner_before(self, pass: &mut Pass) -> Plan {
        let Some(owner) = pass.owner().cloned() else { return self.stop(pass, record::being_deleted()) };
        if !self.adds_reference_to(&owner) {
            return self.apply(owner, Self::take_responses);
        }
        record::is_alive(Then::new(|pass, is_alive| match is_alive {
            Ok(true) => self.apply(owner, Self::check_owner_after),
            Ok(false) => self.stop(pass, record::being_deleted()),
            Err(failure) => self.stop(pass, failure),
        }))
    }

    fn adds_reference_to(&self, owner: &Owner) -> bool {
        let mut existing = self.writes.iter().filter_map(|write| write.decision.live.as_ref());
        existing.any(|live| !owners::applied_works(live).contains(owner))
    }

    fn apply(self, owner: Owner, next: fn(Self, &mut Pass, Vec<ApplyResponse>) -> Plan) -> Plan {
        let applies = self.writes.iter().map(|write| write.to_apply(&owner, self.attempt)).collect();
        let then = Then::new(move |pass, responses| next(self, pass, responses));
        Plan::Execute(Action::Apply { owner, applies, then })
    }

    /// The AppliedWork may have begun to go while the references were added.
    fn check_owner_after(self, _: &mut Pass, responses: Vec<ApplyResponse>) -> Plan {
        record::is_alive(Then::new(|pass, is_alive| match is_alive {
            Ok(true) => self.take_responses(pass, responses),
            Ok(false) => self.take_references_back(pass),
            Err(failure) => self.stop(pass, failure),
        }))
    }

    /// Before the garbage collector acts on them. It is tried once, whatever comes of it.
    fn take_references_back(self, pass: &mut Pass) -> Plan {
        let Some(owner) = pass.owner().cloned() else { return self.stop(pass, record::being_deleted()) };
        let existing = self.writes.iter().filter(|write| write.decision.live.is_some());
        let entries = existing.filter_map(|write| write.decision.entry.clone());
        let removals = entries.map(|entry| PendingRemoval::owner_is_going(owner.clone(), entry)).collect();
        Plan::Execute(Action::Remove(removals, Then::new(|pass, _| self.stop(pass, record::being_deleted()))))
    }

    fn take_responses(self, pass: &mut Pass, responses: Vec<ApplyResponse>) -> Plan {
        let Self { attempt, writes, mut to_repeat, done } = self;
        for (Write { mut object, mut decision }, response) in writes.into_iter().zip(responses) {
            object.watched = response.watched;
            if response.has_deleted {
                note_recreation(pass, &object, &mut decision);
            }
            match response.result {
                None => return done.plan(pass, Err(record::being_deleted())),
                Some(Ok(written)) => checks::succeeded(pass, &object, decision, written),
                Some(Err(error)) if attempt.is_repeated_after(&error) => to_repeat.push(object),
                Some(Err(error)) => checks::failed(pass, &object, &error, decision.live.as_deref()),
            }
        }
        done.plan(pass, Ok(to_repeat))
    }

    fn stop(self, pass: &mut Pass, cause: Outcome) -> Plan {
        self.done.plan(pass, Err(cause))
    }
}

/// From here on the write is a creation, which keeps the origin of the object before it.
fn note_recreation(pass: &mut Pass, object: &Tracked, decision: &mut ObjectDecision) {
    let entry = absent::intent(&object.desired, decision.entry.as_ref());
    pass.inventory.insert(entry.clone());
    decision.entry = Some(entry);
    decision.live = None;
    let message =
        format!("{} was deleted to be created anew, since an immutable field changed", object.desired.identity);
    pass.notices.push(Notice::Event { reason: Reason::Recreated, message });
}

impl Write {
    fn to_apply(&self, owner: &Owner, attempt: Attempt) -> Apply {
        let mut owners = vec![owner.clone()];
        if let Change::Update { co_owners, .. } | Change::Recreate { co_owners } = &self.decision.change {
            owners.extend(co_owners.iter().cloned());
            owners.sort_by(|a, b| a.name.cmp(&b.name));
        }
        let precondition = match (&self.decision.change, &self.decision.live) {
            (Change::Update { reach, .. }, Some(live)) => Precondition::Unchanged { live: live.clone(), reach: *reach },
            (Change::Recreate { .. }, Some(live)) => Precondition::Deleted { live: live.clone() },
            // A server that keeps refusing the precondition for an object that is not there does not know it.
            _ if attempt.is_last() => Precondition::None,
            _ => Precondition::Absent,
        };
        Apply { desired: self.object.desired.clone(), owners, precondition }
    }
}
