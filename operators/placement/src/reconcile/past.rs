//! What a pass does about the history: numbers a new revision, notes how it fares, and begins a rollback.

use pennant_api::placement::OnFailure;
use pennant_runtime::Result;

use super::{earlier::Earlier, environment::Environment, pass::Pass};
use crate::{
    archives::Revisions,
    history::{History, Progress},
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
            state.keeper.keep(pass.hub, entry, last).await;
        }
        // A preview is no release: nobody gets it, and there is nothing to undo.
        if !spec.fields.policy.preview {
            history.take_up(&content.revision, || content.fingerprint(), asked, now);
        }
    }
    history.follow(asked, now);
    history.trim(spec.fields.rollout.history_limit);

    state.revision.restored = match history.target().filter(|_| !spec.fields.policy.preview) {
        Some(target) => Some(Earlier::content(&mut state.earlier, pass.hub, pass.placement, target).await?),
        None => None,
    };
    state.revision.history = history;
    Ok(())
}

/// Returns whether a rollback has begun. No cluster is changed before the status has that on record.
pub async fn roll_back_on_failure(pass: &mut Pass<'_, impl Environment>, progress: &Option<Progress>) -> bool {
    let (Some(spec), Some(Progress::Failed { cause, may_roll_back: true })) = (pass.spec, progress) else {
        return false;
    };
    if spec.fields.rollout.on_failure != OnFailure::RollBack || spec.fields.suspend {
        return false;
    }
    keep(pass).await;
    let history = &mut pass.state.revision.history;
    let Some(target) = history.way_back() else { return false };
    if !pass.hub.revisions().has_revision(target.content.as_deref().unwrap_or_default()).await {
        return false;
    }
    history.roll_back(target.number, cause, pass.placement.requests(), pass.hub.now().utc);
    true
}

/// Comes after the writes, so that no delivery waits for it.
pub async fn keep(pass: &mut Pass<'_, impl Environment>) {
    let state = &mut *pass.state;
    let revision = &mut state.revision;
    match (pass.spec, revision.history.entries.first_mut(), &revision.content) {
        (Some(_), Some(entry), Some(content)) => state.keeper.keep(pass.hub, entry, content).await,
        _ => state.keeper.retry_at = None,
    }
}
