//! What a live object and the other Works say for or against deleting it.

use std::{sync::Arc, time::Duration};

use pennant_api::work::{KEEP_LABEL, Removal};
use pennant_manifest::Identity;
use serde_json::Value;

use super::candidate::{PruneCandidate, deletes};
use crate::member::model::{
    inventory::origin,
    manifest::is_crd,
    observed::{LiveObject, OwningWork},
    owners::{self, Owner},
    work::Work,
};

/// How long an object waits for the Work that it moves to. After that it is released.
const HANDOVER: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// The Work's own policy would delete it.
    pub policy_deletes: bool,
    /// A Work that lists it has yet to take it, and may still.
    pub is_awaited: bool,
    /// A Work lists it, or something that would go with it.
    pub is_wanted: bool,
    /// Another Work owns it.
    pub has_co_owners: bool,
    /// The policy of such a Work could delete it.
    pub co_owner_may_delete: bool,
    /// A Work that shared it has spared it, or something other than a Work owns it.
    pub is_protected: bool,
}

impl Facts {
    /// `None` if the object is not the one that the Work had. `owner` is the AppliedWork that it leaves.
    pub fn gather(
        candidate: &PruneCandidate,
        live: &LiveObject,
        owner: &Owner,
        works: &[Arc<Work>],
        spec_age: Duration,
    ) -> Option<Self> {
        let PruneCandidate { identity, entry, rule } = candidate;
        let object = &*live.object;
        let uid = object["metadata"]["uid"].as_str()?;
        let references = owners::applied_works(object);
        let is_owned = references.contains(owner);
        let is_recorded = entry.uid.as_deref() == Some(uid);
        if !is_owned && !is_recorded {
            return None;
        }
        // The inventory trails a release, so only the reference tells that the object has not been released already.
        let is_still_ours = is_owned && (is_recorded || entry.uid.is_none());
        let origin = origin(Some(entry), uid);
        let co_owners = || live.owning_works.iter().filter(|owning| owning.applied_work.owner != *owner);
        let mut facts = Self {
            policy_deletes: is_still_ours && deletes(*rule, identity, origin),
            has_co_owners: co_owners().next().is_some(),
            co_owner_may_delete: is_owned && co_owners().any(|other| deletes(widest_rule(other), identity, origin)),
            is_protected: owners::foreign(object).is_some() || has_keep_mark(object),
            is_awaited: false,
            is_wanted: false,
        };
        for work in works.iter().filter(|work| work.stays()) {
            let lists = work.wants(identity).is_some();
            let can_take = work.spec.flaw.is_none() && !work.spec.policy.preview && spec_age < HANDOVER;
            let has_taken = references.iter().any(|reference| reference.name == work.name);
            facts.is_awaited |= lists && can_take && is_owned && !has_taken;
            facts.is_wanted |= lists || lists_contents(work, identity, object);
        }
        Some(facts)
    }
}

fn has_keep_mark(object: &Value) -> bool {
    !object["metadata"]["labels"][KEEP_LABEL].is_null()
}

/// The most that a Work could delete. One that is gone may come back with any policy.
fn widest_rule(owning: &OwningWork) -> Removal {
    owning.work.as_ref().map_or(Removal::All, |work| work.spec.policy.prune.max(work.spec.policy.deletion))
}

/// Whether the Work lists something that would be deleted along with this Namespace or CRD.
fn lists_contents(work: &Work, identity: &Identity, object: &Value) -> bool {
    if identity.is("", "Namespace") {
        work.spec.lists_any(|listed| listed.namespace == identity.name)
    } else if is_crd(identity) {
        let spec = &object["spec"];
        work.spec.lists_any(|listed| spec["group"] == *listed.group && spec["names"]["kind"] == *listed.kind)
    } else {
        false
    }
}
