//! Decides whether an object on a member may go. Everything that deletes or releases one asks [`decide`].

mod candidate;
mod facts;

use std::{fmt, time::Duration};

pub use candidate::PruneCandidate;
pub use facts::Facts;
use pennant_manifest::Identity;

/// Moving a manifest takes two writes on the hub, and the removal may be the first of them.
pub const GRACE: Duration = Duration::from_secs(2);

/// What stands before all of a pass's removals alike.
#[derive(Clone, Debug, Default)]
pub struct Guards {
    pub hold: Option<Hold>,
    /// The Work's policy would delete at least one of the objects, and not only release them.
    pub may_delete: bool,
    /// How long ago the agent first saw the generation that gave the objects up.
    pub spec_age: Duration,
    /// Whether the agent knows every Work on the hub, and this one still asks the same. `None` until that is checked.
    pub in_sync_with_hub: Option<bool>,
}

/// Why a delivery prunes nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hold {
    /// A manifest names no object, and may be meant for one that would be pruned.
    UnresolvedManifest,
    /// This object leaves one namespace and could not be created in the next, as after a typo.
    UnfinishedMove(Identity),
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    /// It loses Pennant's marks, and its previous manager gets the fields back.
    Wholly,
    /// It loses only this Work's reference. With `keep`, it is marked so that the others never delete it.
    ToOtherOwners { keep: bool },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WaitReason {
    Held(Hold),
    GracePeriod {
        left: Duration,
    },
    /// Ask again once the hub sync check is made.
    HubSyncUnchecked,
    HubOutOfSync,
    /// Ask again once the object is read.
    ObjectUnread,
    /// Another Work lists the object, and has yet to take it.
    Handover,
}

pub fn decide(guards: &Guards, evidence: &Evidence) -> Decision {
    if let Some(reason) = guards.reason_to_wait() {
        return Decision::Wait(reason);
    }
    let facts = match evidence {
        Evidence::Unread => return Decision::Wait(WaitReason::ObjectUnread),
        Evidence::OwnerIsGoing => return Decision::Release(Release::ToOtherOwners { keep: false }),
        Evidence::Read(facts) => facts,
    };
    if facts.is_awaited {
        Decision::Wait(WaitReason::Handover)
    } else if facts.has_co_owners {
        Decision::Release(Release::ToOtherOwners { keep: !facts.policy_deletes && facts.co_owner_may_delete })
    } else if facts.policy_deletes && !facts.is_wanted && !facts.is_protected {
        Decision::Delete
    } else {
        Decision::Release(Release::Wholly)
    }
}

impl Guards {
    fn reason_to_wait(&self) -> Option<WaitReason> {
        if let Some(hold) = &self.hold {
            return Some(WaitReason::Held(hold.clone()));
        }
        if !self.may_delete {
            return None;
        }
        if let Some(left) = GRACE.checked_sub(self.spec_age) {
            return Some(WaitReason::GracePeriod { left });
        }
        match self.in_sync_with_hub {
            None => Some(WaitReason::HubSyncUnchecked),
            Some(false) => Some(WaitReason::HubOutOfSync),
            Some(true) => None,
        }
    }
}

/// What ends the hold.
impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnresolvedManifest => f.write_str("every manifest names an object of its own"),
            Self::UnfinishedMove(object) => write!(f, "{object} exists"),
        }
    }
}

#[cfg(test)]
mod histories;
#[cfg(test)]
mod tests;
