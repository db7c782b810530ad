//! The member's half: one task for each MemberQuery, which reads the objects and keeps its status answered.

mod columns;
mod compiled_query;
mod evaluate;
mod format;
mod list;
mod live;
mod object;
mod paging;
mod report;
mod resolve;
mod resource_state;
mod rows;
mod source;
mod stored;

use std::{collections::HashMap, sync::Arc};

use pennant_runtime::{Cache, Cluster, Key, Task, Watch, kinds};
use tokio::sync::Notify;
use tracing::Instrument;

#[cfg(test)]
pub(crate) use self::{compiled_query::CompiledQuery, format::ListFormat, list::Change, rows::Rows};
use self::{report::Reporter, stored::StoredMemberQuery};

/// The task that answers one revision of one MemberQuery.
struct Running {
    started_for: Revision,
    changed: Arc<Notify>,
    _task: Task,
}

/// A change in any of these starts the task over.
#[derive(PartialEq)]
struct Revision {
    uid: String,
    revision: String,
    is_readable: bool,
}

/// Answers the MemberQueries in `namespace` on the hub from `member`, which must have only the rights of queries.
pub async fn run(hub: Cluster, namespace: String, member: Cluster) {
    let (sender, mut changes) = tokio::sync::mpsc::unbounded_channel();
    let watch = Watch::new(&hub, kinds::MEMBER_QUERY.within(&namespace)).page_size(20);
    let cache = Cache::start(watch, StoredMemberQuery::read, move |key, _, _| drop(sender.send(key.clone())));
    let mut tasks = HashMap::<Key, Running>::new();
    while let Some(key) = changes.recv().await {
        let Some(stored) = cache.get(&key) else {
            tasks.remove(&key);
            continue;
        };
        let revision =
            Revision { uid: stored.uid.clone(), revision: stored.revision.clone(), is_readable: stored.spec.is_ok() };
        match tasks.get(&key) {
            Some(running) if running.started_for == revision => running.changed.notify_one(),
            _ => {
                let reporter = Reporter::new(&hub, &cache, &key, &stored);
                let changed = reporter.changed.clone();
                let span = tracing::error_span!("reconcile", controller = "query", kind = "MemberQuery", object = %key);
                let task = Task::spawn(answer(reporter, stored, member.clone()).instrument(span));
                tasks.insert(key, Running { started_for: revision, changed, _task: task });
            }
        }
    }
}

async fn answer(mut reporter: Reporter, stored: Arc<StoredMemberQuery>, member: Cluster) {
    let compiled = match &stored.spec {
        Ok(spec) => compiled_query::compile(spec.clone()).await,
        Err(cause) => Err(cause.clone()),
    };
    match compiled {
        Ok(query) if query.spec.pages.is_some() => paging::answer(reporter, query, member).await,
        Ok(query) => live::answer(reporter, query, member).await,
        // The hub has read and compiled it, so the hub is newer than this agent.
        Err(cause) => reporter.keep_too_old(&cause).await,
    }
}
