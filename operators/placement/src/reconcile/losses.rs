//! Content that lacks objects removes their manifests, so it becomes the revision only if `deletion` lets them go.

use std::mem::take;

use chrono::SubsecRound;
use pennant_api::{
    Reason,
    placement::{Confirm, SourcesRecord},
};
use pennant_runtime::{Key, Outcome, Result, text};

use super::{environment::Environment, pass::Pass, questions};
use crate::{
    clock::Millis,
    revision::{
        Content,
        loss::{self, Loss},
    },
    rollout::deletion::{
        self, Answers, Candidate, Decision, Gathering, LastDelivery, LostObjects, Missing, ObjectLoss, Wait,
    },
    source::{self, Collected, Reader},
    spec::Spec,
    work,
};

/// `kubectl delete --all` removes objects one by one.
const GATHER: Millis = 5000;

pub enum Ruling {
    /// With the next `status.sources`.
    Accept(SourcesRecord),
    Hold {
        cause: Outcome,
        until: Option<Millis>,
    },
}

pub async fn check(
    pass: &mut Pass<'_, impl Environment>,
    spec: &Spec,
    collected: &Collected,
    content: &Content,
) -> Result<Ruling> {
    let now = pass.hub.now();
    let record = pass.state.revision.sources.clone();
    let groups = loss::record(&collected.sources, content.fallback_namespace());
    let loss = Loss::between(&record.groups, &groups, &collected.sources, &collected.excluded, content);
    let accept = |is_confirmed| Ruling::Accept(deletion::record_after(&record, groups, &loss, is_confirmed, now.utc));

    let confirm = spec.fields.confirm_removal.objects;
    let known = pass.state.revision.hash().or(pass.placement.status.revision.as_deref());
    let has_unrecorded_copies = record.groups.is_empty() && collected.catalog.is_some();
    let may_lose = loss.lost > 0 || has_unrecorded_copies || confirm == Confirm::Always;
    let last = if may_lose && known != Some(&content.revision) { last_delivery(pass) } else { None };
    let Some(last) = last else {
        pass.state.lost_objects = Gathering::default();
        return Ok(accept(false));
    };
    let Missing { objects, copies } = missing(pass.hub, &pass.placement.key, &last, content).await?;
    let input = pass.input(Some(content));
    let object_loss = ObjectLoss { loss: &loss, record: &record, objects: &objects, delivered_at: last.at };
    let is_confirmed = object_loss.is_confirmed(pass.placement);

    // That confirmation covers these copies too, and an annotation has room for only one.
    if let Some(catalog) = &collected.catalog
        && !is_confirmed
    {
        let copies = LostObjects::among(copies, &loss, &spec.fields.resource_selectors);
        let seen_at = last.at.max(pass.state.revision.accepted_at);
        let lost =
            LostObjects::new(pass.placement, copies, loss.namespaces.as_ref(), seen_at, catalog, &collected.gaps);
        let candidate = Candidate::LostObjects { spec, lost: &lost };
        match questions::decide_deletion(pass.hub, candidate, &input, &mut Answers::default()).await? {
            Decision::Wait(Wait::SourceLost(cause)) => return Ok(Ruling::Hold { cause, until: None }),
            _ if !lost.objects.is_empty() && lost.objects == objects && lost.is_confirmed(pass.placement) => {
                return Ok(accept(true));
            }
            _ => {}
        }
    }

    let gathered = if confirm == Confirm::Never || objects.is_empty() { 0 } else { loss.lost };
    let until = pass.state.lost_objects.observe(gathered, GATHER, now.millis());
    let candidate = Candidate::ObjectLoss { spec, loss: &object_loss, is_gathering: until.is_some() };
    Ok(match questions::decide_deletion(pass.hub, candidate, &input, &mut Answers::default()).await? {
        Decision::Wait(Wait::LargeLoss(cause)) => {
            pass.state.revision.sources.held_since.get_or_insert(now.utc.trunc_subsecs(0));
            Ruling::Hold { cause, until: None }
        }
        Decision::Wait(_) => {
            let message = format!("the sources have lost {}; waiting 5 s for more", text::list(&objects, 3));
            Ruling::Hold { cause: Outcome::reconciling(Reason::RollingOut, message), until }
        }
        _ => {
            pass.state.lost_objects = Gathering::default();
            accept(is_confirmed)
        }
    })
}

/// From the caches, since the targets are updated only after the revision.
fn last_delivery(pass: &Pass<'_, impl Environment>) -> Option<LastDelivery> {
    let clusters = pass.hub.members().into_iter().map(|member| {
        let known = pass.state.targets.get(&member.name);
        let mut works = known.map(|target| target.works.clone()).unwrap_or_default();
        works.observe(pass.own_works(&member.name));
        (member, works)
    });
    LastDelivery::among(clusters, pass.hub.hub_id())
}

/// What the last delivery has, and the content lacks.
pub async fn missing(
    hub: &impl Environment,
    placement: &Key,
    last: &LastDelivery,
    content: &Content,
) -> Result<Missing> {
    let mut listings = Vec::new();
    for work in last.works.iter() {
        let key = work::key(placement, &last.member.name, work.number);
        let mut listing = source::listing(hub.reader(), &key).await?;
        let had = listing.default_namespace.as_deref().unwrap_or("default");
        // The objects that name no namespace move with it. A kind that the hub does not serve may have one.
        if had != content.fallback_namespace() {
            let catalog = hub.reader().catalog().await?;
            for object in &mut listing.objects {
                let served = catalog.of_kind(&object.group, &object.kind);
                *object = take(object).scoped(served.is_none_or(|resource| resource.kind.namespaced), had);
            }
        }
        listings.push(listing);
    }
    Ok(last.missing(listings, content, hub.hub_id()))
}
