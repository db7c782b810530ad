//! Carries out a plan's actions on the member in memory.

use pennant_runtime::{Key, Result, kinds::APPLIED_WORK};
use pennant_store::{Store, item};
use serde_json::{Value, json};

use super::{api_server, caches::Caches, observe};
use crate::member::{
    model::{
        applied_work::AppliedWorkWrite,
        owners::Owner,
        summary::Summary,
        writes::{Apply, ApplyResponse, Remove, RemoveRequest, Written},
    },
    plan::{Action, Decision, PendingRemoval, Resume},
};

pub fn execute(caches: &Caches, name: &str, member: &mut Store, action: Action) -> Resume {
    let key = Key::new("", name);
    match action {
        Action::Apply { owner, applies, then } => {
            then.with(applies.iter().map(|one| apply(caches, member, &owner, one)).collect())
        }
        Action::Remove(removals, then) => then.with(removals.iter().map(|one| remove(caches, member, one)).collect()),
        Action::WriteAppliedWork(write, then) => {
            then.with(write_applied_work(member, &key, &write).map(|_| caches.applied_work(member, name)))
        }
        Action::DeleteAppliedWork(_, then) => then.with(member.delete(&APPLIED_WORK.kind, &key)),
    }
}

fn apply(caches: &Caches, member: &mut Store, owner: &Owner, apply: &Apply) -> ApplyResponse {
    let desired = &apply.desired;
    if !caches.applied_work(member, &owner.name).is_some_and(|stored| stored.stands_behind(owner)) {
        return ApplyResponse { result: None, has_deleted: false, watched: caches.watched(member, desired) };
    }
    let result = api_server::apply(member, &desired.kind, apply.request().object);
    let watched = caches.watched(member, desired);
    let written = |object: Value| Written {
        item: item(&object),
        summary: watched.summary.clone().unwrap_or_else(|| Summary::of(&object, desired.health_rule.as_deref()).into()),
    };
    ApplyResponse { result: Some(result.map(written)), has_deleted: false, watched }
}

fn remove(caches: &Caches, member: &mut Store, removal: &PendingRemoval) -> Result<Option<Decision>> {
    let Some(found) = observe::find(caches, member, &removal.entry().identifier) else { return Ok(None) };
    let applied_work = |name: &str| caches.applied_work(member, name);
    let Some(ruling) = removal.judge(&found, &caches.works(), applied_work, member.clock.instant) else {
        return Ok(None);
    };
    if let Some(write) = &ruling.write {
        send_removal(member, write)?;
    }
    Ok(Some(ruling.decision))
}

fn send_removal(member: &mut Store, Remove { kind, key, request }: &Remove) -> Result<()> {
    match request {
        RemoveRequest::Delete { resource_version, .. } => api_server::delete(member, kind, key, resource_version),
        RemoveRequest::MergePatch(patch) => api_server::merge_patch(member, kind, key, patch).map(drop),
    }
}

fn write_applied_work(member: &mut Store, key: &Key, write: &AppliedWorkWrite) -> Result<Value> {
    match write {
        AppliedWorkWrite::Create(object) => member.create(json!(object)),
        AppliedWorkWrite::MergePatch(patch) => api_server::merge_patch(member, &APPLIED_WORK, key, patch),
        AppliedWorkWrite::ReplaceStatus(object) => member.update(&APPLIED_WORK.kind, key, |stored| {
            stored["metadata"]["resourceVersion"] = json!(object.metadata.resource_version);
            stored["status"] = json!(object.status);
        }),
    }
}
