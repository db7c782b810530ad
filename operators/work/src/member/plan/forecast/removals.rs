//! Says what would become of the objects that a placement has on the member, and that a proposed Work lacks.

use std::{collections::HashMap, sync::Arc, time::Duration};

use pennant_api::{
    Reason,
    diff::{Action, Change},
    work::{AppliedResource, AppliedWorkStatus, Identifier, Removal},
};
use pennant_manifest::Identity;
use pennant_runtime::Outcome;

use crate::member::{
    model::{
        applied_work::AppliedWork,
        desired::DesiredObject,
        foreseen::{because, change, object_of, saying},
        inventory::Inventory,
        manifest::is_crd,
        observed::{LiveObject, Peer},
        owners::Owner,
        spec::Spec,
        work::Work,
    },
    plan::deletion::{
        self, Decision, Evidence, Facts, Guards, Hold, Holds, HubSays, Part, PruneCandidate, Release, Spared,
        Surroundings, WaitReason,
    },
};

/// An object that would leave one of the placement's Works.
pub struct Leaving {
    candidate: PruneCandidate,
    owner: Owner,
    /// That Work as it would be.
    work: Arc<Work>,
}

impl Leaving {
    pub fn entry(&self) -> &AppliedResource {
        &self.candidate.entry
    }
}

pub struct Removals<'a> {
    pub leaving: Vec<Leaving>,
    /// The member's Works that are not the placement's.
    strangers: &'a [Peer],
    holds: Holds,
}

impl<'a> Removals<'a> {
    /// `crds` are the names of those from a chart's `crds/`.
    pub fn new(proposed: &Work, parts: &[Peer], strangers: &'a [Peer], crds: &[String]) -> Self {
        let mut leaving = Vec::new();
        for part in parts {
            let Some(stored) = &part.applied_work else { continue };
            let work = Arc::new(successor(proposed, &part.work));
            for mut candidate in PruneCandidate::all(&work, &Inventory::new(stored.status.clone())) {
                if is_crd(&candidate.identity) && crds.contains(&candidate.identity.name) {
                    candidate.rule = Removal::None;
                }
                leaving.push(Leaving { candidate, owner: stored.owner.clone(), work: work.clone() });
            }
        }
        Self { leaving, strangers, holds: Holds::default() }
    }

    /// Holds them as a pass would, once it had made these `changes` for the `objects` of the proposed Work.
    pub fn hold(&mut self, proposed: &Work, parts: &[Peer], objects: &[Arc<DesiredObject>], changes: &[Change]) {
        let mut status = AppliedWorkStatus::default();
        for stored in parts.iter().filter_map(|part| part.applied_work.as_ref()) {
            status.applied_resources.extend_from_slice(&stored.status.applied_resources);
            status.refusals.extend_from_slice(&stored.status.refusals);
        }
        let mut inventory = Inventory::new(status);
        let actions: HashMap<_, _> = changes.iter().map(|it| (object_of(it), it.action)).collect();
        for desired in objects.iter().filter(|it| actions.get(&it.identity) != Some(&Action::Refuse)) {
            let refusal = deletion::refusal_digest(&desired.manifest);
            inventory.header.refusals.retain(|earlier| earlier.manifest != refusal);
            inventory.insert(AppliedResource {
                identifier: desired.identifier(),
                uid: Some(String::new()),
                manifest_digest: Some(desired.manifest.digest.clone()),
                uses: desired.manifest.uses.to_vec(),
                ..AppliedResource::default()
            });
        }
        // One whose CRD is new has no object to go by, and is in nobody's way.
        for manifest in &proposed.spec.manifests {
            let is_unresolved = !objects.iter().any(|desired| Arc::ptr_eq(&desired.manifest, manifest));
            if is_unresolved && actions.get(&manifest.identity) == Some(&Action::Create) {
                let Identity { group, kind, namespace, name } = manifest.identity.clone();
                let identifier = Identifier { group, kind, namespace, name, ..Identifier::default() };
                let manifest_digest = Some(manifest.digest.clone());
                inventory.insert(AppliedResource { identifier, manifest_digest, ..AppliedResource::default() });
            }
        }
        let candidates: Vec<_> = self.leaving.iter().map(|leaving| leaving.candidate.clone()).collect();
        let heeded: Vec<_> = self.strangers.iter().filter(|other| proposed.heeds(&other.work)).cloned().collect();
        self.holds = Holds::new(&[Part { work: proposed, inventory: &inventory }], &heeded, &candidates, i64::MAX);
    }

    pub fn hold_all(&mut self, large_loss: String) {
        self.holds = Holds::on_all(Hold::LargeLoss(large_loss));
    }

    /// `None` if the object is not the one that the Work had. It assumes that no placement is about to ask for it.
    pub fn judge(&self, Leaving { candidate, owner, work }: &Leaving, live: &LiveObject) -> Option<Change> {
        let object = &candidate.identity;
        let works: Vec<_> = self.strangers.iter().map(|other| other.work.clone()).chain([work.clone()]).collect();
        let applied_work = |name: &str| -> Option<Arc<AppliedWork>> {
            self.strangers.iter().find(|other| other.work.name == name)?.applied_work.clone()
        };
        let around = Surroundings { work, owner, works: &works, applied_work: &applied_work, spec_age: Duration::MAX };
        let facts = Facts { is_awaited: false, undeclared_work: None, ..Facts::gather(candidate, live, &around)? };
        let guards =
            Guards { hold: self.holds.on(candidate), hub_says: Some(HubSays::Unwanted), is_in_sync_with_hub: true };
        let released = |why: String| saying(Action::Release, object, why);
        Some(match deletion::decide(&guards, &Evidence::Read(facts)) {
            Decision::Wait(WaitReason::Held(hold)) => {
                because(Action::Hold, object, Outcome::stalled(Reason::RemovalHeld, format!("not pruned until {hold}")))
            }
            Decision::Delete | Decision::Wait(_) => change(Action::Delete, object),
            Decision::Release(Release::ToOtherOwners { .. }) => released("another Work keeps it".into()),
            Decision::Release(Release::ForNextOwner(next)) => released(format!("it is left for {next}")),
            Decision::Release(Release::Wholly(Spared::ByMark(mark))) => released(format!("it has {mark}")),
            Decision::Release(Release::Wholly(Spared::AsWanted)) => released("it is still needed".into()),
            Decision::Release(Release::Wholly(_)) => change(Action::Release, object),
        })
    }
}

/// A Work that is deleted keeps its manifests, and gets the proposed policy.
fn successor(proposed: &Work, part: &Work) -> Work {
    let mut spec = proposed.spec.clone();
    if proposed.deletion.is_some() {
        spec = Arc::new(Spec::clone(&part.spec));
        Arc::make_mut(&mut spec).policy.clone_from(&proposed.spec.policy);
    }
    Work { uid: part.uid.clone(), generation: part.generation.saturating_add(1), spec, ..proposed.clone() }
}
