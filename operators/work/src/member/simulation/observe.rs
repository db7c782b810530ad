//! Answers a plan's looks from the clusters in memory, which have no autoscalers, StorageClasses or Jobs.

use std::collections::{BTreeSet, HashSet};

use pennant_api::work::Identifier;
use pennant_runtime::{Key, Metadata, kinds::APPLIED_WORK};
use pennant_store::Store;
use serde::Deserialize;

use super::{api_server, caches::Caches};
use crate::member::{
    model::observed::{
        DryRun, DryRunResult, Found, HubSync, JobTraces, ObjectQuery, ObjectRead, RecordedObject, merged,
    },
    plan::{Look, Resume},
};

pub fn observe(caches: &Caches, name: &str, hub: Option<&Store>, member: &Store, look: Look) -> Resume {
    match look {
        Look::Kinds(names, then) => then.with(names.iter().map(|name| Ok(api_server::discover(name))).collect()),
        Look::Autoscaled(_, then) => then.with(Some(HashSet::new())),
        Look::Watches { objects, then, .. } => {
            then.with(objects.iter().map(|desired| caches.watched(member, desired)).collect())
        }
        Look::Objects(queries, then) => then.with(queries.iter().map(|query| read(caches, member, query)).collect()),
        Look::DryRuns(dry_runs, then) => then.with(dry_runs.iter().map(dry_run).collect()),
        Look::LateBindingClasses(_, then) => then.with(BTreeSet::new()),
        Look::Unwritable(_, then) => then.with(HashSet::new()),
        Look::OtherWorks(then) => then.with(caches.other_works(member, name)),
        Look::HubSync(then) => {
            let knows_all_works = hub.is_some_and(|hub| caches.knows_all_works(hub, name));
            then.with(HubSync { knows_all_works, work: caches.work(name) })
        }
        Look::AppliedWork(then) => then.with(caches.applied_work(member, name)),
        Look::AllAppliedWorks(then) => then.with(caches.applied_works(member)),
        Look::LiveAppliedWork(then) => {
            let object = member.get(&APPLIED_WORK.kind, &Key::new("", name));
            then.with(Ok(object.and_then(|object| Metadata::deserialize(&object["metadata"]).ok())))
        }
    }
}

fn read(caches: &Caches, member: &Store, ObjectQuery { desired, .. }: &ObjectQuery) -> ObjectRead {
    let found = match member.get(&desired.kind.kind, &desired.key()) {
        Some(object) => Found::Present(caches.with_owning_works(member, object)),
        None => Found::Absent(JobTraces::default()),
    };
    ObjectRead { found: Ok(found), watched: caches.watched(member, desired) }
}

fn dry_run(dry_run: &DryRun) -> DryRunResult {
    match dry_run {
        DryRun::Create { desired } => DryRunResult::of_error(api_server::validate(&desired.body(None)).err()),
        DryRun::Update { desired, live, reach } => {
            let merged = merged(desired, live, *reach);
            DryRunResult::of_update(live, &merged, api_server::validate(&merged).map(|()| merged.clone()))
        }
    }
}

pub fn find(caches: &Caches, member: &Store, identifier: &Identifier) -> Option<RecordedObject> {
    let kind = api_server::SERVED.into_iter().find(|served| served.kind == identifier.kind)?;
    let object = member.get(&kind.kind, &Key::new(&identifier.namespace, &identifier.name))?;
    Some(RecordedObject { kind: kind.clone(), live: caches.with_owning_works(member, object) })
}
