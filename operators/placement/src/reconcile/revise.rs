//! The first two steps of a pass: collects the sources if they have changed, and makes a revision of them.

use pennant_runtime::Result;

use super::{environment::Environment, pass::Pass, questions};
use crate::{
    clock::Millis,
    render,
    revision::Content,
    rollout::deletion::{Answers, Candidate, Decision, LastDelivery, LostObjects, Wait},
    source::{self, Collected, Interrupted},
    spec::Spec,
    work,
};

pub struct Collection {
    began: Millis,
    result: Result<Collected, Interrupted>,
}

/// `None` if the last collection still stands.
pub async fn collect(pass: &mut Pass<'_, impl Environment>) -> Option<Collection> {
    let spec = pass.spec?;
    let state = &mut *pass.state;
    let now = pass.hub.now();
    if !state.refresh.is_due(pass.placement, &state.reads, now.instant) {
        return None;
    }
    state.refresh.begin(pass.placement, &mut state.reads, now.instant);
    let result = source::collect(pass.hub.reader(), &mut state.reads, spec).await;
    Some(Collection { began: now.millis(), result })
}

pub async fn update_revision(pass: &mut Pass<'_, impl Environment>, collection: Option<Collection>) -> Result<()> {
    let Some(spec) = pass.spec else { return Ok(()) };
    if let Some(collection) = collection {
        let hash_before = pass.state.revision.hash().map(str::to_owned);
        match accept(pass, spec, collection).await {
            Ok(()) => pass.state.reads.drop_unused(),
            Err(Interrupted::Held(cause)) => pass.state.revision.hold(cause),
            Err(Interrupted::Failed(error)) => return Err(error),
        }
        let state = &mut *pass.state;
        state.refresh.finish(pass.placement, state.revision.is_complete(), pass.hub.now().instant);
        if state.revision.hash() != hash_before.as_deref() {
            state.targets_generation = None;
        }
    }
    pass.hub.memory().announce(pass.placement, Some(spec), pass.state.revision.content.as_ref());
    Ok(())
}

async fn accept(pass: &mut Pass<'_, impl Environment>, spec: &Spec, collection: Collection) -> Result<(), Interrupted> {
    let collected = collection.result?;
    let content = Content::new(&spec.fields, &collected.sources)?;
    if pass.state.revision.hash() != Some(&content.revision) {
        check_lost_objects(pass, spec, &collected, &content).await?;
    }
    pass.state.revision.accept(content, collected.gaps, collection.began);
    Ok(())
}

/// Content that lacks copies from the hub removes their manifests, so it becomes the revision only if they may go.
async fn check_lost_objects(
    pass: &mut Pass<'_, impl Environment>,
    spec: &Spec,
    collected: &Collected,
    content: &Content,
) -> Result<(), Interrupted> {
    let Some(catalog) = &collected.catalog else { return Ok(()) };
    let Some(last) = last_delivery(pass) else { return Ok(()) };
    pass.state.revision.gaps.clone_from(&collected.gaps);

    let mut copies = Vec::new();
    for delivered in last.works.iter() {
        let key = work::key(&pass.placement.key, &last.member.name, delivered.number);
        let listing = source::listing(pass.hub.reader(), &key).await?;
        copies.extend(LastDelivery::copies_in(delivered, listing));
    }
    let objects = render::intended_objects(content, &last.member, pass.hub.hub_id());
    let missing = LostObjects::among(copies, &objects, &spec.fields.resource_selectors);
    let seen_at = last.at.max(pass.state.revision.accepted_at);
    let lost = LostObjects::new(pass.placement, missing, seen_at, catalog, &collected.gaps);
    let candidate = Candidate::LostObjects { spec, lost: &lost };
    let input = pass.input(Some(content));
    match questions::decide_deletion(pass.hub, candidate, &input, &mut Answers::default()).await? {
        Decision::Wait(Wait::SourceLost(cause)) => Err(Interrupted::Held(cause)),
        _ => Ok(()),
    }
}

/// From the caches, since the targets are updated only after the revision.
fn last_delivery(pass: &Pass<'_, impl Environment>) -> Option<LastDelivery> {
    let deliveries = pass.hub.members().into_iter().filter_map(|member| {
        let known = pass.state.targets.get(&member.name);
        let mut works = known.map(|target| target.works.clone()).unwrap_or_default();
        works.observe(pass.own_works(&member.name));
        LastDelivery::to(member, works, pass.hub.hub_id())
    });
    deliveries.max_by_key(|delivery| delivery.at)
}
