//! Tells an object that was deleted from the hub on purpose from one that was lost.
//!
//! A lost one only cannot be seen, or went down with its namespace or its CRD.

use std::{collections::BTreeSet, sync::Arc};

use pennant_api::{Reason, placement::ResourceSelector};
use pennant_manifest::Identity;
use pennant_runtime::{Catalog, Digest, Outcome, kinds, text};

use super::answers::{Answers, Question};
use crate::{
    chart::Release,
    clock::Millis,
    member::Member,
    object::ObjectMap,
    placement::Placement,
    render,
    revision::{Content, loss::Loss},
    source::{Gap, Listing, Presence},
    work::ClusterWorks,
};

/// The latest delivery to any cluster. The Works are its record, so it is known after a restart, and to a placement
/// that was made anew.
pub struct LastDelivery {
    pub member: Arc<Member>,
    pub works: ClusterWorks,
    pub at: Millis,
}

/// What a cluster has been given, and new content lacks.
#[derive(Default)]
pub struct Missing {
    pub objects: BTreeSet<Identity>,
    /// Those of them that were copied from the hub.
    pub copies: Vec<Identity>,
}

impl LastDelivery {
    /// The hub itself gets no copies of its own objects, so any other member is preferred.
    pub fn among(clusters: impl Iterator<Item = (Arc<Member>, ClusterWorks)>, hub_id: &str) -> Option<Self> {
        let staying = clusters.filter(|(member, _)| !member.leaving);
        let deliveries = staying.filter_map(|(member, works)| Some(Self { at: works.delivered_at()?, member, works }));
        deliveries.max_by_key(|delivery| (delivery.member.id.as_deref() != Some(hub_id), delivery.at))
    }

    /// `listings` has one for each of the Works.
    pub fn missing(&self, listings: Vec<Listing>, content: &Content, hub_id: &str) -> Missing {
        let names = render::names(content, &self.member, hub_id);
        let kept: ObjectMap<()> = names.into_iter().map(|object| (object, ())).collect();
        let is_kept = |object: &Identity| {
            kept.contains(object) || kept.contains(&Identity { name: String::new(), ..object.clone() })
        };
        let mut missing = Missing::default();
        for (work, listing) in self.works.iter().zip(listings) {
            let copies = work.stamp.map_or(0, |stamp| stamp.from_hub);
            for (position, object) in listing.objects.into_iter().enumerate().filter(|(_, object)| !is_kept(object)) {
                if position < copies {
                    missing.copies.push(object.clone());
                }
                missing.objects.insert(object);
            }
        }
        for release in self.works.iter().flat_map(|work| &work.helm.releases) {
            if !content.releases.contains(release) {
                let Release { namespace, name } = release.clone();
                missing.objects.insert(Identity { kind: "release".into(), namespace, name, ..Identity::default() });
            }
        }
        missing
    }
}

/// The decision is asked again after each answer, so all that it needs of the whole set is worked out once.
pub struct LostObjects<'a> {
    pub objects: BTreeSet<Identity>,
    /// The value that confirms just this loss.
    token: String,
    /// Their groups and kinds.
    kinds: BTreeSet<(String, String)>,
    namespaces: BTreeSet<String>,
    /// When they were last known to be on the hub.
    seen_at: Millis,
    /// As the collection that lacks them found these.
    catalog: &'a Catalog,
    gaps: &'a [Gap],
}

impl<'a> LostObjects<'a> {
    /// Overrides may have moved the copies, so `hub_namespaces` says where the objects were, if that is on record.
    pub fn new(
        placement: &Placement,
        objects: BTreeSet<Identity>,
        hub_namespaces: Option<&BTreeSet<String>>,
        seen_at: Millis,
        catalog: &'a Catalog,
        gaps: &'a [Gap],
    ) -> Self {
        let mut namespaces = match hub_namespaces {
            Some(namespaces) => namespaces.clone(),
            None => objects.iter().map(namespace_of).map(str::to_owned).collect(),
        };
        namespaces.remove("");
        Self {
            token: Digest::of(format!("{} {objects:?}", placement.metadata.uid)).short(),
            kinds: objects.iter().map(|object| (object.group.clone(), object.kind.clone())).collect(),
            namespaces,
            objects,
            seen_at,
            catalog,
            gaps,
        }
    }

    /// Those of the missing `copies` that are not missing for a changed selector.
    pub fn among(copies: Vec<Identity>, loss: &Loss, selectors: &[ResourceSelector]) -> BTreeSet<Identity> {
        let is_selected = |copy: &Identity| match &loss.namespaces {
            Some(namespaces) => !namespaces.is_empty(),
            None => selectors.iter().any(|selector| may_select(selector, copy)),
        };
        copies.into_iter().filter(is_selected).collect()
    }

    pub fn is_confirmed(&self, placement: &Placement) -> bool {
        placement.confirms(&self.token)
    }

    /// What keeps the placement at its last revision, unless the objects were deleted on purpose.
    pub(super) fn hold(&self, placement: &Placement, answers: &Answers) -> Result<Option<Outcome>, Question> {
        if self.objects.is_empty() || self.is_confirmed(placement) {
            return Ok(None);
        }
        let cause = match self.cause_in_kinds(answers)? {
            Some(cause) => Some(cause),
            None => self.cause_in_namespaces(answers)?,
        };
        Ok(cause.map(|cause| {
            let objects = text::list(&self.objects, 5);
            let command = placement.confirm_command(&self.token);
            let message = format!("{}. The clusters would lose {objects}. To let them, run: {command}", cause.message);
            Outcome { message, ..cause }
        }))
    }

    fn cause_in_kinds(&self, answers: &Answers) -> Result<Option<Outcome>, Question> {
        for (group, kind) in &self.kinds {
            let served = self.catalog.of_kind(group, kind).map(|resource| &resource.kind);
            let hides_it =
                |gap: &&Gap| gap.hides_group(group) || served.is_some_and(|served| gap.name == served.resource());
            if let Some(gap) = self.gaps.iter().find(hides_it) {
                return Ok(Some(gap.outcome()));
            }
            let Some(served) = served else {
                return Ok(Some(Outcome::waiting(
                    Reason::SourceMissing,
                    format!("the hub no longer serves {kind}.{group}"),
                )));
            };
            let crd = served.resource();
            if let Some(cause) =
                self.deleted_or_made_anew(&format!("the CRD {crd}"), answers.presence(&kinds::CRD, &crd)?)
            {
                return Ok(Some(cause));
            }
            // The catalog may be older than the end of that deletion, in which case this read fails and is tried again.
            answers.served(served)?;
        }
        Ok(None)
    }

    fn cause_in_namespaces(&self, answers: &Answers) -> Result<Option<Outcome>, Question> {
        for name in &self.namespaces {
            let presence = answers.presence(&kinds::NAMESPACE, name)?;
            if presence == Presence::Absent {
                let message = format!("Namespace {name} no longer exists on the hub");
                return Ok(Some(Outcome::waiting(Reason::SourceMissing, message)));
            }
            if let Some(cause) = self.deleted_or_made_anew(&format!("Namespace {name}"), presence) {
                return Ok(Some(cause));
            }
        }
        Ok(None)
    }

    fn deleted_or_made_anew(&self, what: &str, presence: Presence) -> Option<Outcome> {
        match presence {
            Presence::Terminating => {
                Some(Outcome::waiting(Reason::SourceTerminating, format!("{what} is being deleted on the hub")))
            }
            Presence::Present { created } if created > self.seen_at => {
                let message = format!("{what} was made anew on the hub, without all of its objects");
                Some(Outcome::waiting(Reason::SourceMissing, message))
            }
            _ => None,
        }
    }
}

/// A Namespace counts as lying in itself.
fn namespace_of(object: &Identity) -> &str {
    if object.is("", "Namespace") { &object.name } else { &object.namespace }
}

/// Labels are left out: cleaning drops some, and an object that is gone has none.
pub(super) fn may_select(selector: &ResourceSelector, object: &Identity) -> bool {
    let fits = |wanted: &Option<String>, actual: &str| wanted.as_ref().is_none_or(|wanted| wanted == actual);
    let is_namespaced = !object.namespace.is_empty();
    let selects_it = object.is(&selector.group, &selector.kind)
        && fits(&selector.name, &object.name)
        && (!is_namespaced || fits(&selector.namespace, &object.namespace));
    let selects_its_namespace =
        selector.kind == "Namespace" && is_namespaced && fits(&selector.name, &object.namespace);
    selects_it || selects_its_namespace
}
