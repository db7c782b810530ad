//! The simulated members' answers to queries: the same made-up pods, whatever is asked.

use std::{io::Write, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::Utc;
use flate2::{Compression, write::GzEncoder};
use pennant_api::query::{MemberQuery, MemberQueryStatus};
use pennant_runtime::{
    Cache, Cluster, Conditions, Controller, Key, Next, Queue, Result, Task, Verdict, Watch, cache, kinds,
    status::{self, Subject},
};
use serde_json::json;

use super::members::{CONCURRENCY, Members};

const QUERIES: Controller = Controller { name: "queries", kind: &kinds::MEMBER_QUERY, concurrency: CONCURRENCY };

/// How many rows each member has for each resource of a query.
pub const ROWS: usize = 20;

pub struct Answerer {
    queries: Cache<MemberQuery>,
    queue: Queue<Key>,
    _answering: Task,
}

impl Answerer {
    pub fn start(hub: &Cluster, members: &Members) -> Self {
        let queue = Queue::default();
        let due = queue.clone();
        let watch = Watch::new(hub, kinds::MEMBER_QUERY.all());
        let queries = Cache::start(watch, cache::decoded, move |key, _, _| due.add(key.clone()));
        let hub = hub.clone();
        let members = members.clone();
        let cache = queries.clone();
        let due = queue.clone();
        let answering = Task::spawn(async move {
            let asked = |key: &Key| members.reporting(key).and(cache.get(key));
            due.reconcile(QUERIES, |key| answer(hub.clone(), asked(&key), key)).await;
        });
        Self { queries, queue, _answering: answering }
    }

    pub fn revisit(&self, namespace: &str) {
        self.queries.within(namespace).into_iter().for_each(|(key, _)| self.queue.add(key));
    }
}

async fn answer(hub: Cluster, query: Option<Arc<MemberQuery>>, key: Key) -> Result<Next> {
    let is_open = |query: &Arc<MemberQuery>| {
        query.status.as_ref().and_then(|status| status.revision.as_ref()) != Some(&query.spec.revision)
    };
    let Some(query) = query.filter(is_open) else { return Ok(Next::AwaitChange) };
    let row = |number| {
        let name = format!("web-{:08x}-{number:02}", fastrand::u32(..));
        json!(["shop", name, 0, ["1/1", "Running", 0, "2026-01-01T00:00:00Z"]])
    };
    let rows: Vec<_> = (0..ROWS).map(row).collect();
    let found = json!({"found": {"total": ROWS, "columns": ["ready", "status", "restarts", "age"], "rows": rows}});
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    let plain = json!({"results": vec![found; query.spec.resources.len()]}).to_string();
    let packed = packed.write_all(plain.as_bytes()).and_then(|()| packed.finish()).expect("memory");

    let generation = query.metadata.generation.unwrap_or_default();
    let status = MemberQueryStatus {
        observed_generation: generation,
        conditions: Conditions::new(&[], generation, Utc::now()).conclude(Verdict::Ready, "Answered", ""),
        revision: Some(query.spec.revision.clone()),
        answer: Some(BASE64_STANDARD.encode(packed)),
        ..MemberQueryStatus::default()
    };
    let uid = query.metadata.uid.as_deref().unwrap_or_default();
    status::write(&hub, Subject { kind: &kinds::MEMBER_QUERY, key: &key, uid }, &status).await?;
    Ok(Next::AwaitChange)
}
