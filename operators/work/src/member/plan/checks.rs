//! Keeps each manifest's last check: when it still holds, and what a decision, a write or a failure makes of it.

use std::{
    cell::LazyCell,
    sync::Arc,
    time::{Duration, Instant},
};

use pennant_api::{Reason, work::AppliedResource};
use pennant_manifest::diff;
use pennant_runtime::Error;
use serde_json::Value;

use super::{
    drift_backoff::DriftBackoff,
    memory::Check,
    object::decision::{Change, ObjectDecision},
    pass::Pass,
};
use crate::member::model::{
    apply_result::ApplyResult,
    desired::DesiredObject,
    drift, field_managers,
    inventory::origin,
    observed::Watched,
    summary::{Summary, applied_digest},
    writes::{Notice, Written},
};

const LONGEST_RETRY: Duration = Duration::from_secs(30);

/// An object that a pass deals with, and what its watch showed at the last look.
pub struct Tracked {
    pub desired: Arc<DesiredObject>,
    pub watched: Watched,
}

/// Whether the object has to be read. If not, its check is brought up to date from the watch.
pub fn is_due(pass: &mut Pass, object: &Tracked) -> bool {
    let Tracked { desired, watched } = object;
    let wait = pass.wait_of(desired);
    let Some(check) = pass.memory.check_mut(desired) else {
        if !is_as_recorded(pass, object) {
            return true;
        }
        store(pass, object, ApplyResult::applied(), watched.summary.clone(), None);
        return false;
    };
    match wait {
        Some(wait) if check.is_waiting => check.result.outcome = wait,
        None if check.is_waiting => return true,
        _ => {}
    }
    // A conflict can end with a change to another Work alone.
    let has_expired = check.result.outcome.reason == Reason::Conflict
        || check.retry_at.map_or(watched.is_refused, |retry_at| retry_at <= pass.now.instant);
    let content = watched.summary.as_ref().map(|summary| summary.content);
    if has_expired || check.watched_content != content || check.ignored_fields != desired.ignored.len() {
        return true;
    }
    if watched.summary.is_some() {
        check.summary = watched.summary.clone();
    }
    false
}

/// After a restart or a new spec, the inventory and the watch show together that most objects need nothing.
fn is_as_recorded(pass: &Pass, Tracked { desired, watched }: &Tracked) -> bool {
    let Some(summary) = &watched.summary else { return false };
    let Some(entry) = pass.inventory.get(&desired.identity) else { return false };
    entry.uid.as_ref() == Some(&summary.uid)
        && desired.is_applied_in(entry)
        && entry.object_digest.as_ref() == Some(&summary.applied)
        && pass.owner().is_some_and(|owner| summary.owners.contains(owner))
        && desired.ignored.is_empty()
        && !(desired.manifest.has_empty_values && summary.has_other_writers)
        && !watched.is_refused
}

/// Takes a decision into the inventory. Returns whether it is one to write now; if not, the object's check is stored.
pub fn accept(pass: &mut Pass, object: &Tracked, decision: &ObjectDecision) -> bool {
    let is_write = !matches!(decision.change, Change::None(_));
    if is_write && let Some(wait) = pass.wait_of(&object.desired) {
        store(pass, object, ApplyResult::new(wait), summarize(object, decision.live.as_deref()), None);
        pass.memory.check_mut(&object.desired).iter_mut().for_each(|check| check.is_waiting = true);
        return false;
    }
    if is_write && is_held_back(pass, object, decision) {
        return false;
    }
    match &decision.entry {
        Some(entry) => pass.inventory.insert(entry.clone()),
        None => pass.inventory.remove(&object.desired.identity),
    }
    if let Change::None(result) = &decision.change {
        store(pass, object, result.clone(), summarize(object, decision.live.as_deref()), None);
    }
    is_write
}

/// A write is not made if it would fail as the last one did, or while repairs back off.
fn is_held_back(pass: &mut Pass, object: &Tracked, decision: &ObjectDecision) -> bool {
    let Some(earlier) = pass.memory.check_mut(&object.desired) else { return false };
    let summary = || summarize(object, decision.live.as_deref());
    let content = |summary: &Option<Arc<Summary>>| summary.as_ref().map(|summary| summary.content);
    // A custom resource gets here only once a dry run has passed.
    let would_fail = earlier.result.needs_polling && earlier.result.is_incurable() && !object.desired.is_custom();
    if would_fail && content(&earlier.summary) == content(&summary()) {
        let result = earlier.result.clone();
        store(pass, object, result, summary(), None);
        return true;
    }
    if decision.is_repair
        && let Some(backoff) = &mut earlier.drift_backoff
        && let Some(end) = backoff.pause_until(pass.now.instant)
    {
        let result = ApplyResult::new(backoff.outcome());
        store(pass, object, result, summary(), Some(end));
        return true;
    }
    false
}

pub fn succeeded(pass: &mut Pass, object: &Tracked, decision: ObjectDecision, Written { item, summary }: Written) {
    let desired = &object.desired;
    // A plain creation never needs it.
    let after = LazyCell::new(|| item.typed(&desired.kind).unwrap_or_default());
    let object_digest =
        if desired.ignored.is_empty() { summary.applied.clone() } else { applied_digest(&after, &desired.ignored) };
    pass.inventory.insert(AppliedResource {
        origin: Some(origin(decision.entry.as_ref(), &summary.uid)),
        uid: Some(summary.uid.clone()),
        manifest_digest: Some(desired.manifest.digest.clone()),
        object_digest: Some(object_digest),
        ..decision.entry.unwrap_or_default()
    });
    store(pass, object, ApplyResult::applied(), Some(summary), None);
    let before = decision.live.as_deref();
    if decision.is_repair && before.is_none_or(|before| diff::content(before) != diff::content(&after)) {
        repaired(pass, desired, before, &after);
    }
}

fn repaired(pass: &mut Pass, desired: &DesiredObject, before: Option<&Value>, after: &Value) {
    let rival = before.and_then(|before| field_managers::overruled(before, after));
    let cause = before.map_or("deleted".into(), |before| {
        format!("changed{}", drift::details(before, after, &diff::between(before, after)))
    });
    let message = format!("{} was {cause}", desired.identity);
    pass.notices.extend([Notice::Event { reason: Reason::DriftRepaired, message }, Notice::DriftRepaired]);
    let Some(check) = pass.memory.check_mut(desired) else { return };
    let backoff = DriftBackoff::after_repair(check.drift_backoff.as_ref(), rival, pass.now.instant);
    if let Some(calm_at) = backoff.calm_at(pass.now.instant) {
        check.result = ApplyResult::new(backoff.outcome());
        check.retry_at = Some(calm_at);
    }
    check.drift_backoff = Some(backoff);
}

/// `live` is the object that a write failed on.
pub fn failed(pass: &mut Pass, object: &Tracked, error: &Error, live: Option<&Value>) {
    let Tracked { desired, watched } = object;
    if error.is_not_found() {
        pass.notices.push(Notice::StaleDiscovery { api_version: desired.manifest.api_version.clone() });
    }
    let mut result = desired.failure(error);
    let was_applied = pass.inventory.get(&desired.identity).is_some_and(|entry| desired.is_applied_in(entry));
    if was_applied && watched.summary.is_some() {
        result = result.of_repair();
    }
    // An object that could not be taken over is not watched, so nothing would tell when it is gone.
    result.needs_polling |= live.is_some() && watched.summary.is_none();
    store(pass, object, result, summarize(object, live).or_else(|| watched.summary.clone()), None);
}

fn summarize(object: &Tracked, live: Option<&Value>) -> Option<Arc<Summary>> {
    live.map(|live| Arc::new(Summary::of(live, object.desired.health_rule.as_deref())))
}

fn store(
    pass: &mut Pass,
    Tracked { desired, watched }: &Tracked,
    result: ApplyResult,
    summary: Option<Arc<Summary>>,
    mut retry_at: Option<Instant>,
) {
    let earlier = pass.memory.check_mut(desired).take();
    let mut polls = 0;
    if result.needs_polling || watched.is_refused {
        polls = earlier.as_ref().map_or(0, |earlier| earlier.polls).saturating_add(1);
        retry_at.get_or_insert_with(|| pass.now.instant + (pass.backoff)(polls.saturating_add(1), LONGEST_RETRY));
    }
    // What was read, and not what the watch shows by now: a change since then must count as one.
    let is_watched = watched.summary.is_some() || result.is_ready();
    let watched_content = if is_watched { summary.as_ref().map(|summary| summary.content) } else { None };
    *pass.memory.check_mut(desired) = Some(Check {
        result,
        summary,
        retry_at,
        watched_content,
        ignored_fields: desired.ignored.len(),
        polls,
        is_waiting: false,
        drift_backoff: earlier.and_then(|earlier| earlier.drift_backoff),
    });
}
