//! The entries of the inventory that a Work no longer wants, each with the policy that it leaves under.

use pennant_api::work::{AppliedResource, Origin, Policy, Removal};
use pennant_manifest::Identity;

use crate::{
    member::model::{
        inventory::{Inventory, origin_of_owned},
        manifest::holds_data,
        work::Work,
    },
    work_deletion::WorkDeletion,
};

#[derive(Clone)]
pub struct PruneCandidate {
    pub identity: Identity,
    pub entry: AppliedResource,
    pub rule: Removal,
    pub cause: Cause,
}

/// Why an object leaves.
#[derive(Clone, Copy, Debug)]
pub struct Cause {
    pub deletion: Option<WorkDeletion>,
    /// The Work still has a manifest for it.
    pub is_listed: bool,
    /// The entry was made for an earlier Work of this name, or for a spec that the hub has lost.
    pub is_inherited: bool,
}

impl PruneCandidate {
    pub fn all(work: &Work, inventory: &Inventory) -> Vec<Self> {
        let header = &inventory.header;
        let is_another_works = header.work_uid.as_ref() != Some(&work.uid);
        let is_rewound = header.rewound_to.is_some() || header.work_generation > Some(work.generation);
        let candidate = |(identity, entry): (&Identity, &AppliedResource)| {
            let is_listed = work.spec.manifest_of(identity).is_some();
            let is_inherited = is_another_works || (is_rewound && !is_listed);
            let cause = Cause { deletion: work.deletion, is_listed, is_inherited };
            let widest = if work.spec.never_deletes(identity) { Removal::Created } else { Removal::All };
            let rule = rule(&work.spec.policy, cause).min(widest);
            Self { identity: identity.clone(), entry: entry.clone(), rule, cause }
        };
        inventory.entries().filter(|(identity, _)| work.wants(identity).is_none()).map(candidate).collect()
    }

    /// As far as the inventory tells. The live object may still speak against it.
    pub fn may_be_deleted(&self) -> bool {
        let origin = origin_of_owned(Some(&self.entry));
        deletes(self.rule, &self.identity, origin)
    }
}

pub fn rule(policy: &Policy, cause: Cause) -> Removal {
    if cause.is_inherited {
        return Removal::None;
    }
    match cause.deletion {
        None => policy.prune,
        Some(WorkDeletion::Confirmed) if policy.preview => Removal::None,
        Some(WorkDeletion::Confirmed) if cause.is_listed => policy.deletion,
        Some(WorkDeletion::Confirmed) => policy.deletion.min(policy.prune),
        Some(WorkDeletion::Release | WorkDeletion::Handover | WorkDeletion::Unconfirmed) => Removal::None,
    }
}

pub fn deletes(rule: Removal, object: &Identity, origin: Origin) -> bool {
    rule == Removal::All || (rule == Removal::Created && origin == Origin::Created && !holds_data(object))
}
