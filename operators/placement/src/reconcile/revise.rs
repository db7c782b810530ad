//! The first two steps of a pass: collects the sources if they have changed, and makes a revision of them.

use std::{mem::take, sync::Arc, time::Duration};

use pennant_api::LabelSelector;
use pennant_runtime::{Result, placements};

use super::{
    environment::Environment,
    losses::{self, Ruling},
    pass::Pass,
    past,
    state::PlacementState,
};
use crate::{
    clock::Millis,
    placement::Placement,
    revision::{Content, HeldBack, Revision},
    rollout::deletion::Intent,
    source::{self, Collected, Origin, Source},
    spec::Spec,
};

pub struct Collection {
    began: Millis,
    collected: Collected,
}

/// `None` if the last collection still stands.
pub async fn collect(pass: &mut Pass<'_, impl Environment>) -> Result<Option<Collection>> {
    let Some(spec) = pass.spec else { return Ok(None) };
    let state = &mut *pass.state;
    let now = pass.hub.now();
    if !state.refresh.is_due(pass.placement, &state.reads, now.instant) {
        return Ok(None);
    }
    state.refresh.begin(pass.placement, &mut state.reads, now.instant);
    let collected = source::collect(pass.hub.reader(), &mut state.reads, spec).await?;
    Ok(Some(Collection { began: now.millis(), collected }))
}

pub async fn update_revision(pass: &mut Pass<'_, impl Environment>, collection: Option<Collection>) -> Result<()> {
    let Some(spec) = pass.spec else { return Ok(()) };
    let version_before = pass.state.revision.version();
    if let Some(collection) = collection {
        let hold_ends = accept_or_hold(pass, spec, collection).await?;
        let state = &mut *pass.state;
        let now = pass.hub.now();
        state.refresh.finish(pass.placement, state.revision.is_complete(), now.instant);
        if let Some(ends) = hold_ends {
            state.refresh.retry_by(now.instant + Duration::from_millis((ends - now.millis()).max(0).unsigned_abs()));
        }
    }
    let updated = past::update(pass, spec).await;
    if pass.state.revision.version() != version_before {
        pass.state.targets_generation = None;
    }
    updated?;
    announce(pass.hub, pass.placement, Some(&pass.state.scope.selector(spec)), &pass.state.revision);
    Ok(())
}

/// Returns when the hold ends, if it is one that does so by itself.
async fn accept_or_hold(
    pass: &mut Pass<'_, impl Environment>,
    spec: &Spec,
    Collection { began, mut collected }: Collection,
) -> Result<Option<Millis>> {
    let content = match collected.fault.take().map_or_else(|| Content::new(&spec.fields, &collected.sources), Err) {
        Ok(content) => content
            .with(collected.charts.clone(), take(&mut collected.cluster_values))
            .of_team(placements::team(&pass.placement.key)),
        Err(fault) => {
            let content = Arc::new(Content::as_far_as_known(&spec.fields, &collected.sources));
            pass.state.revision.hold(fault, HeldBack { content, is_whole: false });
            return Ok(None);
        }
    };
    let ruling = losses::check(pass, spec, &collected, &content).await?;
    let revision = &mut pass.state.revision;
    match ruling {
        Ruling::Accept(record) => {
            revision.accept(content, record, collected.gaps, began);
            pass.state.reads.drop_unused();
            Ok(None)
        }
        Ruling::Hold { cause, until } => {
            revision.gaps = collected.gaps;
            revision.hold(cause, HeldBack { content: Arc::new(content), is_whole: true });
            Ok(until)
        }
    }
}

/// What the sources name of a sound spec that is only refused for a cycle in `dependsOn`. The collection is left
/// unfinished, so the first pass after the cycle makes its own.
pub async fn sources_despite_cycle(pass: &mut Pass<'_, impl Environment>, spec: &Spec) -> Option<Vec<Source>> {
    pass.take_changes();
    let state = &mut *pass.state;
    state.refresh.begin(pass.placement, &mut state.reads, pass.hub.now().instant);
    let collected = source::collect_objects(pass.hub.reader(), &mut state.reads, spec).await;
    pass.hub.memory().pending_changes.finish_reading(&pass.placement.key);
    collected.ok().map(|collected| collected.sources)
}

/// For a placement that gets no further than its spec. It keeps its claim on what that and its last revision name.
pub fn announce_as_far_as_known(
    hub: &impl Environment,
    placement: &Placement,
    state: &PlacementState,
    sources: Option<Vec<Source>>,
) {
    let spec = Spec::salvage(&placement.key, &placement.spec);
    let held_back = spec.as_ref().map(|spec| {
        let sources =
            sources.unwrap_or_else(|| vec![Source { origin: Origin::Manifests, objects: spec.inline.clone() }]);
        HeldBack { content: Arc::new(Content::as_far_as_known(&spec.fields, &sources)), is_whole: false }
    });
    let last_good = state.revision.delivered().cloned().or(state.revision.last_good.clone());
    let revision = Revision { last_good, held_back, sources: state.revision.sources.clone(), ..Revision::default() };
    let selector =
        spec.filter(|spec| spec.fields.cluster_selector.validate().is_ok()).map(|spec| state.scope.selector(&spec));
    announce(hub, placement, selector.as_ref(), &revision);
}

/// Lets the other placements, and the members, see what this one means to deliver.
fn announce(hub: &impl Environment, placement: &Placement, selector: Option<&LabelSelector>, revision: &Revision) {
    let members = hub.members();
    let selected = members.iter().filter(|member| selector.is_some_and(|selector| selector.matches(&member.labels)));
    let earlier = hub.memory().intent(&placement.key);
    let renewed =
        Intent::renewed(earlier.as_deref(), placement, selector, selected.count(), revision, hub.now().millis());
    if let Some(intent) = renewed {
        hub.memory().announce(&placement.key, intent);
    }
}
