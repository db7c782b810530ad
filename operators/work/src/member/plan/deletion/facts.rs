//! What a live object and the other Works say for or against deleting it.

use std::{sync::Arc, time::Duration};

use pennant_api::work::{Origin, Removal, Takeover};
use pennant_manifest::Identity;
use pennant_runtime::claims::is_misspelling;
use serde_json::Value;

use super::{
    candidate::{PruneCandidate, deletes},
    marks,
};
use crate::{
    member::model::{
        applied_work::AppliedWork,
        handover,
        inventory::origin_of_owned,
        manifest::{Manifest, is_crd},
        observed::{LiveObject, OwningWork},
        owners::{self, Owner},
        work::Work,
    },
    work_deletion::WorkDeletion,
};

/// How long an object waits for the Work that it moves to. After that it is released.
const HANDOVER: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// The Work's own policy would delete it.
    pub policy_deletes: bool,
    /// The Work created it, and has not released it since.
    pub was_created: bool,
    pub is_terminating: bool,
    /// The Work undoes a change that cut the agent off.
    pub is_undone: bool,
    /// That change did not create it.
    pub was_there_before: bool,
    /// A Work that lists it has yet to take it, and may still.
    pub is_awaited: bool,
    /// A Work that may come to list it, once its charts are rendered or its manifests fetched.
    pub undeclared_work: Option<String>,
    /// The placement or Work that will come for it, though not soon.
    pub next_owner: Option<String>,
    /// Another Work owns it.
    pub has_co_owners: bool,
    /// The user's policy spares it, and that of such a Work could delete it.
    pub must_be_kept_by_co_owners: bool,
    /// What speaks against deleting it, whatever the policy.
    pub spared: Option<Spared>,
}

/// Why an object is released rather than deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spared {
    ByPolicy,
    /// It holds data, and the Work or another part of its placement is a rollback.
    ByRollback,
    /// It has this label or annotation.
    ByMark(&'static str),
    /// Something other than a Work owns it.
    ByOwner,
    /// Another Work or a placement wants it, or something that would go with it.
    AsWanted,
}

/// The Work that an object leaves, among all those of the member.
pub struct Surroundings<'a> {
    pub work: &'a Work,
    pub owner: &'a Owner,
    pub works: &'a [Arc<Work>],
    pub applied_work: &'a dyn Fn(&str) -> Option<Arc<AppliedWork>>,
    /// How long ago the agent first saw the generation that gave the object up.
    pub spec_age: Duration,
}

impl Facts {
    /// `None` if the object is not the one that the Work had, or has been handed on already.
    pub fn gather(candidate: &PruneCandidate, live: &LiveObject, around: &Surroundings) -> Option<Self> {
        let PruneCandidate { identity, entry, rule, cause } = candidate;
        let owner = around.owner;
        let object = &*live.object;
        let uid = object["metadata"]["uid"].as_str()?;
        let references = owners::applied_works(object);
        let is_owned = references.contains(owner);
        let is_recorded = entry.uid.as_deref() == Some(uid);
        let is_handed_on = handover::is_marked(object) || !references.is_empty();
        if !is_owned && (!is_recorded || is_handed_on) {
            return None;
        }
        let origin = origin_of_owned(Some(entry));
        // The inventory trails a release, so only the reference tells that the object has not been released already.
        let policy_deletes = is_owned && deletes(*rule, identity, origin);
        let is_handover = cause.deletion == Some(WorkDeletion::Handover);
        let is_spared_by_user = is_owned && !policy_deletes && !cause.is_inherited && !is_handover;
        let co_owners = || live.owning_works.iter().filter(|owning| owning.applied_work.owner != *owner);
        let undo = around.work.spec.undo.as_ref().filter(|_| !cause.is_inherited);
        let mut facts = Self {
            policy_deletes,
            was_created: is_owned && origin == Origin::Created,
            is_terminating: !object["metadata"]["deletionTimestamp"].is_null(),
            is_undone: undo.is_some(),
            was_there_before: undo.is_some_and(|undo| undo.was_there_before(identity, object)),
            is_awaited: false,
            undeclared_work: None,
            next_owner: if is_handover { Some("its placement".into()) } else { None },
            has_co_owners: co_owners().next().is_some(),
            must_be_kept_by_co_owners: is_spared_by_user
                && co_owners().any(|other| deletes(widest_rule(other, around.work), identity, origin)),
            spared: protection(candidate, object, around),
        };
        for work in around.works.iter().filter(|work| work.stays()) {
            // Even a team's Work keeps what would take its objects along. That delays nothing.
            if lists_contents(work, identity, object) {
                facts.spared.get_or_insert(Spared::AsWanted);
            }
            if !around.work.heeds(work) {
                continue;
            }
            let lists = work.wants(identity).is_some();
            let misspells = policy_deletes && around.misspells(work, identity);
            let can_take = work.spec.flaw.is_none() && !work.spec.policy.preview && around.spec_age < HANDOVER;
            let has_taken = references.iter().any(|reference| reference.name == work.name);
            facts.is_awaited |= (lists || misspells) && can_take && is_owned && !has_taken;
            // The Work itself may have got the manifest back since this pass began.
            let is_own = work.name == around.work.name;
            facts.is_awaited |= is_own && lists && is_owned;
            let is_unfetched_part = work.awaits_manifests() && work.is_other_part_of(around.work);
            if (!is_own && work.is_rendering() && policy_deletes) || (is_owned && is_unfetched_part) {
                facts.undeclared_work.get_or_insert_with(|| work.name.clone());
            }
            let will_take = lists && work.spec.policy.preview && work.spec.policy.takeover != Takeover::Never;
            if misspells || (will_take && policy_deletes) {
                facts.next_owner.get_or_insert_with(|| format!("Work {}", work.name));
            }
            if lists {
                facts.spared.get_or_insert(Spared::AsWanted);
            }
        }
        Some(facts)
    }
}

impl Surroundings<'_> {
    /// Whether a Work of another delivery has a manifest that made no object, and that may be meant for this one.
    fn misspells(&self, other: &Work, object: &Identity) -> bool {
        let has_object = |manifest: &Manifest| {
            let Some(record) = (self.applied_work)(&other.name) else { return false };
            let identities = [manifest.identity.clone(), manifest.identity.clone().scoped(false, "")];
            identities.iter().any(|identity| record.entry(identity).is_some_and(|entry| entry.uid.is_some()))
        };
        let is_slip = |manifest: &Manifest| is_misspelling(&manifest.identity, object) && !has_object(manifest);
        let is_ours = other.name == self.work.name || other.is_other_part_of(self.work);
        !is_ours && !other.spec.policy.preview && other.spec.manifests_named(&object.name).any(is_slip)
    }
}

fn protection(candidate: &PruneCandidate, object: &Value, around: &Surroundings) -> Option<Spared> {
    // A part that only the failed revision needed is deleted as it is, without the mark of a rollback.
    let other_parts = around.works.iter().map(|other| &**other).filter(|other| other.is_other_part_of(around.work));
    if other_parts.chain([around.work]).any(|part| part.spec.never_deletes(&candidate.identity)) {
        return Some(Spared::ByRollback);
    }
    // A placement prunes the objects of a part that it no longer needs by deleting that Work.
    let is_surplus = around.works.iter().any(|other| other.is_other_part_of(around.work) && other.deletion.is_none());
    let is_pruning = !candidate.cause.is_listed || is_surplus;
    let in_manifest = || marks::keeping(&around.work.spec.manifest_of(&candidate.identity)?.body(), is_pruning);
    match marks::keeping(object, is_pruning).or_else(in_manifest) {
        Some(mark) => Some(Spared::ByMark(mark)),
        None => owners::foreign(object).map(|_| Spared::ByOwner),
    }
}

/// The most that another owner could delete against this Work's policy. One that is gone may come back with any, and
/// another part of the same placement has the same.
fn widest_rule(owning: &OwningWork, own: &Work) -> Removal {
    match &owning.work {
        Some(work) if work.is_other_part_of(own) => Removal::None,
        Some(work) => work.spec.policy.prune.max(work.spec.policy.deletion),
        None => Removal::All,
    }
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
