//! `keepManifests`: keeps a copy of each Work on the member, by which an agent that restarts without the hub repairs drift.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use pennant_api::{Reason, registration::lease::WorkOrders, team::Tenants, work::DELIVERY_ANNOTATION};
use pennant_runtime::{
    Digest, Error, Item, Key, KeyedState, Outcome, Result, Subject, archives, backoff, error::Cause, kinds::WORK,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    agent::Agent,
    model::{gates::Gates, work::Work},
    state_secrets::{self, STATE_LABEL, StateSecrets, piece_names},
};

const RECORD: &str = "kept";
const MANIFESTS: &str = "kept-manifests";
/// A digest of the Work's name.
const ID_LABEL: &str = "pennant.dev/work-id";
/// The Work's pass waits meanwhile.
const HUB_DEADLINE: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(30);
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);

/// Names the Secrets that hold one version of a Work. It is written once those are whole.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    hub_namespace: String,
    work: String,
    uid: String,
    generation: i64,
    pieces: usize,
    /// The hub's settings for teams at that time.
    tenants: Tenants,
}

impl Record {
    fn is_of(&self, work: &Work) -> bool {
        self.uid == work.uid && self.generation == work.generation
    }

    fn prefix(&self) -> String {
        format!("{}-{}", secret_name(&self.work), Digest::of_json(&(&self.uid, self.generation)))
    }
}

fn secret_name(work: &str) -> String {
    format!("kept-{}", Digest::of(work))
}

pub struct Keeper {
    agent: Arc<Agent>,
    records: KeyedState<String, Record>,
    failed_at: KeyedState<String, Instant>,
}

impl Keeper {
    /// Gives a pass to each Work that has a copy, since the hub may no longer have it.
    pub async fn start(agent: Arc<Agent>) -> Self {
        let records = KeyedState::default();
        if !agent.is_alone {
            for record in records_of(&agent.state_secrets()).await {
                agent.queue.add(record.work.clone());
                records.insert(record.work.clone(), record);
            }
        }
        Self { agent, records, failed_at: KeyedState::default() }
    }

    /// Gives every Work a pass whenever the hub's orders change. Never returns.
    pub async fn follow_orders(&self) {
        let mut orders = self.agent.link.orders();
        while orders.changed().await.is_ok() {
            self.agent.works.values().iter().for_each(|work| self.agent.queue.add(work.name.clone()));
        }
    }

    /// Brings the copy up to date before the Work's pass. A failure is an Event, and holds no delivery up.
    pub async fn update(&self, name: &str, listed: Option<&Work>) {
        let agent = &*self.agent;
        if agent.is_alone {
            return;
        }
        let WorkOrders { tenants, keep_manifests } = agent.link.orders().borrow().clone();
        let wanted = listed.filter(|work| keep_manifests && work.deletion.is_none());
        let has_failed = self.failed_at.get(name).is_some_and(|at| at.elapsed() < RETRY);
        let updated = match (wanted, self.records.get(name)) {
            (None, None) => Ok(()),
            (None, Some(_)) => Box::pin(self.forget(name)).await.map_err(on_member),
            (Some(work), Some(record)) if record.is_of(work) && record.tenants == tenants => Ok(()),
            (Some(work), _) if !work.spec.is_whole() => Ok(()),
            (Some(_), _) if has_failed => return agent.queue.add_after(name.into(), RETRY),
            (Some(_), _) => Box::pin(self.keep(name, tenants)).await,
        };
        let Err(error) = updated else {
            self.failed_at.remove(name);
            return;
        };
        tracing::warn!(%error, work = name, "cannot bring the kept copy of a Work up to date");
        if let Some(work) = listed {
            let message = format!("keepManifests: {error}");
            Subject { kind: &WORK, key: &agent.work_key(name), uid: &work.uid }.warning(
                &agent.hub,
                Reason::NotKept,
                &message,
            );
        }
        self.failed_at.insert(name.into(), Instant::now());
        agent.queue.add_after(name.into(), RETRY);
    }

    /// What a Work with shared manifests had at this very generation, for when the hub cannot provide them.
    pub async fn manifests_of(&self, work: &Work) -> Option<Vec<Value>> {
        let record = self.records.get(&work.name).filter(|record| record.is_of(work))?;
        let mut copy: Value = self.agent.state_secrets().read_pieces(&record.prefix(), record.pieces).await.ok()??;
        serde_json::from_value(copy.pointer_mut("/spec/workload/manifests")?.take()).ok()
    }

    /// The cache has no Work as it was written, so it is read again.
    async fn keep(&self, name: &str, tenants: Tenants) -> Result<(), String> {
        let read = tokio::time::timeout(HUB_DEADLINE, read_whole(&self.agent, name)).await;
        let read = read.unwrap_or_else(|_| Err(Cause::TimedOut(HUB_DEADLINE).to_string()));
        match read.map_err(|cause| format!("cannot read the Work from the hub: {cause}"))? {
            Some(stored) => self.write(name, &stored, tenants).await.map_err(on_member),
            None => Ok(()),
        }
    }

    async fn write(&self, name: &str, stored: &Value, tenants: Tenants) -> Result<()> {
        let agent = &self.agent;
        let metadata =
            ["uid", "generation", "labels", "annotations"].map(|field| (field.to_owned(), &stored["metadata"][field]));
        let metadata: Value = metadata
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(field, value)| (field, value.clone()))
            .collect();
        let mut record = Record {
            hub_namespace: agent.hub_namespace.to_string(),
            work: name.into(),
            uid: metadata["uid"].as_str().unwrap_or_default().into(),
            generation: metadata["generation"].as_i64().unwrap_or_default(),
            pieces: 0,
            tenants,
        };
        let secrets = agent.state_secrets();
        let id = Digest::of(name).to_string();
        let labels = |state: &str| json!({STATE_LABEL: state, ID_LABEL: id});
        let copy = json!({"metadata": metadata, "spec": stored["spec"]});
        record.pieces = secrets.write_pieces(&record.prefix(), &labels(MANIFESTS), &copy).await?;
        secrets.write(&secret_name(name), &labels(RECORD), json!(record).to_string().as_bytes()).await?;
        let in_use = piece_names(&record.prefix(), record.pieces);
        self.records.insert(name.into(), record);
        secrets.delete_all(&format!("{ID_LABEL}={id},{STATE_LABEL}={MANIFESTS}"), &in_use).await
    }

    async fn forget(&self, name: &str) -> Result<()> {
        self.agent.state_secrets().delete_all(&format!("{ID_LABEL}={}", Digest::of(name)), &[]).await?;
        self.records.remove(name);
        Ok(())
    }
}

fn on_member(error: Error) -> String {
    state_secrets::failed(error).message
}

/// The Work as one that holds its manifests itself. `None` if it is gone.
async fn read_whole(agent: &Agent, name: &str) -> Result<Option<Value>, String> {
    let item = agent.hub.get(&WORK.named(&agent.hub_namespace, name)).await;
    let work = item.and_then(|item| item.map(|item| item.decode::<Value>()).transpose());
    let Some(mut work) = work.map_err(|error| error.cause.to_string())? else { return Ok(None) };
    let workload = work.pointer_mut("/spec/workload").and_then(Value::as_object_mut);
    let Some(shared) = workload.and_then(|workload| workload.remove("shared")) else { return Ok(Some(work)) };
    let shared = serde_json::from_value(shared).map_err(|error| error.to_string())?;
    work["spec"]["workload"]["manifests"] = archives::manifests(&agent.hub, &shared).await?.into();
    if let Some(Value::String(stamp)) = work["metadata"]["annotations"].get_mut(DELIVERY_ANNOTATION)
        && let Ok(Value::Object(mut fields)) = serde_json::from_str(stamp)
    {
        fields.remove("shared");
        *stamp = Value::Object(fields).to_string();
    }
    Ok(Some(work))
}

/// The copies that the member has, for an agent without the hub.
pub struct Copies(Vec<Record>);

impl Copies {
    pub async fn find(secrets: &StateSecrets) -> Self {
        Self(records_of(secrets).await)
    }

    pub fn hub_namespace(&self) -> Option<String> {
        self.0.first().map(|record| record.hub_namespace.clone())
    }

    /// Gives the agent those Works. One that is older than what the member has applied would put that back.
    pub async fn restore(self, agent: &Agent) {
        let secrets = agent.state_secrets();
        for record in self.0 {
            let applied = agent.applied_work(&record.work).filter(|stored| !stored.terminating);
            let is_current = applied.is_some_and(|stored| {
                stored.status.work_uid.as_ref() == Some(&record.uid)
                    && stored.status.work_generation <= Some(record.generation)
            });
            let prefix = record.prefix();
            if let Some(copy) =
                patiently(|| secrets.read_pieces::<Value>(&prefix, record.pieces)).await.filter(|_| is_current)
            {
                agent.link.set_orders(WorkOrders { tenants: record.tenants, keep_manifests: true });
                let key = Key::new(&*agent.hub_namespace, record.work);
                agent.works.remember(&Item {
                    key,
                    uid: record.uid,
                    resource_version: "1".into(),
                    json: copy.to_string().into(),
                });
            }
        }
        tracing::info!(works = agent.works.values().len(), "repairing drift from the kept Works until the hub answers");
    }
}

/// Leaves a kept Work nothing but the repair of drift: what is in force passes any wait.
pub fn only_repair(gates: &mut Gates, work: &Work) {
    let wait = Arc::new(Outcome::waiting(Reason::HubUnreachable, "it waits for the hub"));
    gates.waits = (0..work.spec.manifests.len()).map(|position| (position, wait.clone())).collect();
    gates.no_pruning = Some(Outcome::clone(&wait));
}

async fn records_of(secrets: &StateSecrets) -> Vec<Record> {
    patiently(|| secrets.list(RECORD)).await.into_iter().map(|(record, _)| record).collect()
}

/// Reads until the member answers. An agent that may not read has kept nothing.
async fn patiently<T: Default, F: Future<Output = Result<T>>>(read: impl Fn() -> F) -> T {
    let mut failures = 0;
    loop {
        match read().await {
            Err(error) if !error.is_forbidden() => failures += 1,
            read => return read.unwrap_or_default(),
        }
        tokio::time::sleep(backoff::after(failures, LONGEST_BACKOFF)).await;
    }
}
