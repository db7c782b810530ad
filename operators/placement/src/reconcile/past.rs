//! What a pass does about the history: numbers a new revision, notes how it fares, and falls back on an earlier one.

use pennant_api::placement::OnFailure;
use pennant_runtime::Result;

use super::{
    earlier::{Earlier, Sources},
    environment::Environment,
    pass::{Fallback, Pass},
    state::PlacementState,
};
use crate::{
    archives::Revisions,
    history::{History, Progress},
    render,
    rollout::{self, Plan},
    source::Reader,
    spec::Spec,
};

/// Afterwards the revision has its history, and during a rollback the content to return to.
pub async fn update(pass: &mut Pass<'_, impl Environment>, spec: &Spec) -> Result<()> {
    let asked = pass.placement.requests();
    let now = pass.hub.now().utc;
    let mut history = History::of(&pass.placement.status);
    let state = &mut *pass.state;

    if let Some(content) = &state.revision.content {
        // The last chance to mend a loss of what may be needed in a moment.
        if let (Some(entry), Some(last)) = (history.entries.first_mut(), &pass.last_content)
            && last.restored.is_none()
            && last.revision != content.revision
        {
            state.keeper.keep(pass.hub.revisions(), entry, last, now.timestamp_millis()).await;
        }
        // A preview is no release: nobody gets it, and there is nothing to undo.
        if !spec.fields.policy.preview {
            history.take_up(&content.revision, || content.fingerprint(), asked, now);
        }
    }
    history.follow(asked, now);
    history.trim(spec.fields.rollout.history_limit);

    state.revision.restored = match history.target().filter(|_| !spec.fields.policy.preview) {
        Some(target) => Some(
            Earlier::content(
                &mut state.earlier,
                sources(pass.hub),
                pass.placement,
                target,
                history.newest_started_at(),
            )
            .await?,
        ),
        None => None,
    };
    state.revision.history = history;
    Ok(())
}

/// Returns whether a rollback has begun. No cluster is changed before the status has that on record.
pub async fn roll_back_on_failure(pass: &mut Pass<'_, impl Environment>, plan: &Plan) -> bool {
    if !pass.spec.is_some_and(|spec| spec.fields.rollout.on_failure == OnFailure::RollBack && !spec.fields.suspend) {
        return false;
    }
    let Some(Progress::Failed { cause, may_roll_back: true }) = progress(pass, plan) else { return false };
    keep(pass).await;
    let history = &mut pass.state.revision.history;
    let Some(target) = history.way_back() else { return false };
    if !pass.hub.revisions().has_revision(target.content.as_deref().unwrap_or_default()).await {
        return false;
    }
    history.roll_back(target.number, &cause, pass.placement.requests(), pass.hub.now().utc);
    true
}

pub async fn plan_fallback(pass: &mut Pass<'_, impl Environment>, plan: &Plan) -> Result<Fallback> {
    let input = pass.input(None);
    let PlacementState { revision, targets, earlier, .. } = &mut *pass.state;
    if revision.restored.is_some() {
        return Ok(Fallback::default());
    }
    let entry = revision.history.fallback();
    let mut latecomers = entry.map(|entry| rollout::latecomers(plan, targets, &entry.revision)).unwrap_or_default();
    let (Some(spec), Some(entry), false) = (pass.spec, entry, latecomers.is_empty()) else {
        *earlier = None;
        return Ok(Fallback::default());
    };
    let Ok(content) =
        Earlier::content(earlier, sources(pass.hub), pass.placement, entry, revision.history.newest_started_at())
            .await?
    else {
        return Ok(Fallback::default());
    };
    latecomers.retain(|target| render::digest(&content, spec.policy_features, target.member(), input.hub_id).is_ok());
    let deliveries = latecomers.iter().map(|target| plan.fallback_for(target, &input)).collect();
    Ok(Fallback { content: Some(content), deliveries })
}

/// Stores the newest revision and notes how it fares. It comes after the writes, so that no delivery waits for it.
pub async fn record(pass: &mut Pass<'_, impl Environment>, plan: &Plan) {
    keep(pass).await;
    let Some(progress) = progress(pass, plan) else { return };
    // While the revision is held, nothing shows that it is complete, or that a failure is over.
    if pass.state.revision.content.is_some() || matches!(progress, Progress::Failed { .. }) {
        pass.state.revision.history.observe(&progress);
    }
}

pub fn sources(hub: &impl Environment) -> Sources<'_, impl Reader, impl Revisions> {
    Sources { reader: hub.reader(), revisions: hub.revisions(), now: hub.now().instant }
}

/// `None` while the clusters say nothing about the newest revision.
fn progress(pass: &Pass<'_, impl Environment>, plan: &Plan) -> Option<Progress> {
    let spec = pass.spec.filter(|spec| !spec.fields.policy.preview && pass.state.revision.restored.is_none())?;
    let started_at = pass.state.revision.history.newest_started_at();
    Some(rollout::progress(spec, &pass.state.targets, plan, started_at, pass.input(None).now.millis()))
}

async fn keep(pass: &mut Pass<'_, impl Environment>) {
    let state = &mut *pass.state;
    let revision = &mut state.revision;
    match (pass.spec, revision.history.entries.first_mut(), &revision.content) {
        (Some(_), Some(entry), Some(content)) => {
            state.keeper.keep(pass.hub.revisions(), entry, content, pass.hub.now().millis()).await
        }
        _ => state.keeper.retry_at = None,
    }
}
