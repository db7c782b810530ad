//! The simulated members' answers to diffs: each object that differs from the member's Work, by its fields.

use chrono::Utc;
use pennant_api::{
    diff::{Action, Change, Forecast, MemberDiff, MemberDiffStatus, Question},
    work::{Work, WorkSpec},
};
use pennant_manifest::{Identity, diff::between};
use pennant_runtime::{
    Cache, Cluster, Conditions, Controller, Key, Next, Queue, Result, Task, Verdict, Watch, cache, kinds,
    packed::{Packed, pack},
    status::{self, Subject},
};
use serde_json::{Value, json};

use super::members::{CONCURRENCY, Members};

const DIFFS: Controller = Controller { name: "diffs", kind: &kinds::MEMBER_DIFF, concurrency: CONCURRENCY };

pub fn answer_all(hub: &Cluster, members: &Members) -> Task {
    let queue = Queue::default();
    let due = queue.clone();
    let watch = Watch::new(hub, kinds::MEMBER_DIFF.all());
    let diffs: Cache<MemberDiff> = Cache::start(watch, cache::decoded, move |key, _, _| due.add(key.clone()));
    let (hub, members) = (hub.clone(), members.clone());
    Task::spawn(async move {
        let asked = |key: &Key| members.reporting(key).and(diffs.get(key)).map(|diff| MemberDiff::clone(&diff));
        queue.reconcile(DIFFS, |key| answer(hub.clone(), asked(&key), key)).await;
    })
}

async fn answer(hub: Cluster, diff: Option<MemberDiff>, key: Key) -> Result<Next> {
    let is_open = |diff: &MemberDiff| diff.status.as_ref().is_none_or(|status| status.conditions.is_empty());
    let Some(diff) = diff.filter(is_open) else { return Ok(Next::AwaitChange) };
    let question =
        Packed::from_text(&diff.spec.question).and_then(|packed| packed.unpack(1 << 24)).expect("a question");
    let question: Question<WorkSpec> = serde_json::from_slice(&question).expect("a question");
    let work = hub.get(&kinds::WORK.named(&key.namespace, &diff.spec.placement)).await?;
    let live = work.map(|work| work.decode::<Work>()).transpose()?.map(|work| work.spec.workload.manifests);
    let forecast = Forecast::of(changes(&live.unwrap_or_default(), &question.spec.workload.manifests));
    let status = MemberDiffStatus {
        observed_generation: 1,
        conditions: Conditions::new(&[], 1, Utc::now()).conclude(Verdict::Ready, "Answered", ""),
        answer: Some(pack(json!(forecast).to_string().as_bytes())),
    };
    let uid = diff.metadata.uid.as_deref().unwrap_or_default();
    status::write(&hub, Subject { kind: &kinds::MEMBER_DIFF, key: &key, uid }, &status).await?;
    Ok(Next::AwaitChange)
}

fn changes(live: &[Value], proposed: &[Value]) -> Vec<Change> {
    let change = |action, manifest: &Value| {
        let Identity { group, kind, namespace, name } = Identity::of(manifest).expect("a manifest");
        Change { action, group, kind, namespace, name, ..Change::default() }
    };
    let is_same = |one: &Value, other: &Value| Identity::of(one) == Identity::of(other);
    let written = proposed.iter().filter_map(|manifest| match live.iter().find(|live| is_same(live, manifest)) {
        Some(live) if live == manifest => None,
        Some(live) => Some(Change { fields: between(live, manifest), ..change(Action::Update, manifest) }),
        None => Some(change(Action::Create, manifest)),
    });
    let left = live.iter().filter(|live| !proposed.iter().any(|manifest| is_same(live, manifest)));
    written.chain(left.map(|manifest| change(Action::Delete, manifest))).collect()
}
