//! Decides whether an object on a member may go. Everything that deletes or releases one asks [`decide`].
//!
//! An object that is only to be created anew stays wanted, and is put to [`objection`] instead.

mod candidate;
mod facts;
mod hold;
mod marks;
mod recreation;

pub use candidate::{Cause, PruneCandidate};
pub use facts::{Facts, Spared, Surroundings};
pub use hold::{Hold, Holds, Part, refusal_digest};
pub use recreation::objection;

/// What stands before the removal of one object, apart from the object itself.
#[derive(Clone, Debug, Default)]
pub struct Guards {
    pub hold: Option<Hold>,
    /// `None` until the hub has answered.
    pub hub_says: Option<HubSays>,
    /// The agent knows every Work on the hub, and this one still asks the same.
    pub is_in_sync_with_hub: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HubSays {
    Unwanted,
    /// This placement has yet to bring it to the member.
    WantedBy(String),
}

/// What is known of the object.
#[derive(Clone, Debug)]
pub enum Evidence {
    Unread,
    Read(Facts),
    /// It has just been given a reference to an AppliedWork that is going, which the garbage collector would act on.
    OwnerIsGoing,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    Delete,
    Release(Release),
    Wait(WaitReason),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Release {
    /// It loses Pennant's marks, and its previous manager gets the fields back.
    Wholly(Spared),
    /// It loses the Work's reference, and is marked as created for the Work that this placement or Work will bring.
    ForNextOwner(String),
    /// It loses only this Work's reference. With `keep`, it is marked so that the others never delete it.
    ToOtherOwners { keep: bool },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WaitReason {
    Held(Hold),
    /// Ask again once the object is read.
    ObjectUnread,
    /// Ask again once the hub has answered.
    HubUnasked,
    HubOutOfSync,
    /// Another Work lists the object, and has yet to take it.
    Handover,
    /// This Work has yet to render or fetch what it lists.
    Undeclared(String),
    /// It is deleted, and has yet to go.
    Terminating,
    /// An undo leaves it to the next delivery.
    WasThereBefore,
}

pub fn decide(guards: &Guards, evidence: &Evidence) -> Decision {
    if let Some(hold) = &guards.hold {
        return Decision::Wait(WaitReason::Held(hold.clone()));
    }
    let facts = match evidence {
        Evidence::Unread => return Decision::Wait(WaitReason::ObjectUnread),
        Evidence::OwnerIsGoing => return Decision::Release(Release::ToOtherOwners { keep: false }),
        Evidence::Read(facts) => facts,
    };
    if facts.was_there_before {
        return Decision::Wait(WaitReason::WasThereBefore);
    }
    if facts.is_awaited {
        return Decision::Wait(WaitReason::Handover);
    }
    if let Some(work) = &facts.undeclared_work {
        return Decision::Wait(WaitReason::Undeclared(work.clone()));
    }
    if facts.has_co_owners {
        return Decision::Release(Release::ToOtherOwners { keep: facts.must_be_kept_by_co_owners });
    }
    if let Some(next) = &facts.next_owner {
        return hand_over(facts, next.clone());
    }
    if !facts.policy_deletes && facts.spared != Some(Spared::ByRollback) {
        return Decision::Release(Release::Wholly(Spared::ByPolicy));
    }
    if let Some(spared) = facts.spared {
        return Decision::Release(Release::Wholly(spared));
    }
    if facts.is_terminating {
        return Decision::Wait(WaitReason::Terminating);
    }
    // The one deletion without the hub, since the object may be what keeps the hub out of reach.
    if facts.is_undone {
        return Decision::Delete;
    }
    match &guards.hub_says {
        None => Decision::Wait(WaitReason::HubUnasked),
        Some(HubSays::WantedBy(placement)) => hand_over(facts, format!("placement {placement}")),
        Some(HubSays::Unwanted) if guards.is_in_sync_with_hub => Decision::Delete,
        Some(HubSays::Unwanted) => Decision::Wait(WaitReason::HubOutOfSync),
    }
}

/// An adopted object needs no mark to keep its origin.
fn hand_over(facts: &Facts, next: String) -> Decision {
    Decision::Release(if facts.was_created { Release::ForNextOwner(next) } else { Release::Wholly(Spared::AsWanted) })
}

#[cfg(test)]
mod histories;
#[cfg(test)]
mod tests;
