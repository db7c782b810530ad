//! Carries out what is decided for one group of Works. Its record is on the member before anything rests on it.

use std::{sync::Arc, time::Instant};

use pennant_runtime::{KeyedState, Result};

use super::{
    plan::{
        Standing,
        delivery::{self, Turn},
        trial::{self, Clocks, Probe, Situation},
    },
    record::{Record, StoredSnapshot, Trial, group_of},
    snapshot::{self, Snapshot},
    stand_in,
    store::Store,
};
use crate::member::{
    agent::Agent,
    model::{applied_work::AppliedWork, observed::Peer, work::Work},
};

pub struct Context {
    pub agent: Arc<Agent>,
    pub store: Store,
    /// Of every Work, since `undoIfCutOff` may arrive together with the change that it is to undo.
    pub standings: KeyedState<String, Arc<Standing>>,
}

pub struct Group {
    pub record: Record,
    pub clocks: Clocks,
    /// The Works that have a stand-in.
    stand_ins: Vec<String>,
}

impl Context {
    /// The group's Works by name, as the hub has them.
    fn parts(&self, record: &Record) -> Vec<Arc<Work>> {
        let agent = &self.agent;
        if agent.is_alone {
            let stored = record.works.keys().filter_map(|name| agent.applied_work(name));
            return stored.filter_map(|it| stand_in::recalled(record, &it, Instant::now())).map(Arc::new).collect();
        }
        let mut works = agent.works.values();
        works.retain(|work| group_of(work) == record.group);
        works
    }

    fn applied_works(&self, parts: &[Arc<Work>]) -> Vec<Arc<AppliedWork>> {
        parts.iter().filter_map(|part| self.agent.applied_work(&part.name)).filter(|it| !it.terminating).collect()
    }

    async fn take_snapshot(&self, record: &Record, parts: &[Arc<Work>]) -> Result<StoredSnapshot> {
        let applied_works = self.applied_works(parts);
        let last_delivered = parts.iter().filter_map(|part| self.standings.get(&part.name)).map(|it| it.spec.clone());
        let specs: Vec<_> = last_delivered.chain(parts.iter().map(|part| part.spec.clone())).collect();
        let mut snapshot = Snapshot::take(&applied_works, &specs);
        for earlier in record.snapshots() {
            if snapshot.unknown().next().is_some() {
                snapshot.complete_from(self.store.read(earlier).await?.unwrap_or_default());
            }
        }
        self.store.write(record, &snapshot, snapshot::inventory(&applied_works)).await
    }
}

impl Group {
    pub fn new(record: Record) -> Self {
        Self { record, clocks: Clocks::new(Instant::now()), stand_ins: Vec::new() }
    }

    /// Brings the record and the stand-ins in line with the group's Works, and returns those.
    pub async fn follow(&mut self, context: &Context) -> Result<Vec<Arc<Work>>> {
        let parts = context.parts(&self.record);
        let turn = if context.agent.is_alone {
            Turn::None
        } else {
            let inventory = || snapshot::inventory(&context.applied_works(&parts));
            delivery::decide(&self.record, &parts, &context.agent.hub_namespace, inventory)
        };
        let is_changed = turn != Turn::None;
        match turn {
            Turn::None => {}
            Turn::Forget => {
                context.store.forget(&self.record).await?;
                self.record = Record { group: self.record.group.clone(), ..Record::default() };
            }
            Turn::Update(record) => self.save(context, record).await?,
            Turn::Begin { record, earlier } => {
                let trial = match earlier {
                    Some(Trial { before, began, .. }) => Trial { before, began, ..Trial::default() },
                    None => Trial { before: context.take_snapshot(&self.record, &parts).await?, ..Trial::default() },
                };
                self.save(context, Record { trial: Some(trial), ..record }).await?;
                self.clocks = Clocks::new(Instant::now());
            }
        }
        if is_changed || (self.record.is_undone() && self.stand_ins.is_empty()) {
            self.set_stand_ins(context, &parts).await?;
        }
        Ok(parts)
    }

    async fn set_stand_ins(&mut self, context: &Context, parts: &[Arc<Work>]) -> Result<()> {
        let agent = &context.agent;
        let earlier = std::mem::take(&mut self.stand_ins);
        let mut stand_ins = Vec::new();
        if let Some(trial) = self.record.trial.as_ref().filter(|trial| trial.is_undone) {
            // Without the snapshot, nothing tells which objects the change created, so all of them stay.
            let all_unknown = || Snapshot::take(&context.applied_works(parts), &[]);
            let before = context.store.read(&trial.before).await?.unwrap_or_else(all_unknown);
            let peer = |work: &Arc<Work>| Peer { applied_work: agent.applied_work(&work.name), work: work.clone() };
            let staying: Vec<_> = parts.iter().filter(|part| part.stays()).map(peer).collect();
            stand_ins = stand_in::all(&self.record, before, &staying, Instant::now());
        }
        self.stand_ins = stand_ins.iter().map(|work| work.name.clone()).collect();
        agent.stand_ins.with(|all| {
            all.retain(|_, work| group_of(work) != self.record.group);
            all.extend(stand_ins.into_iter().map(|work| (work.name.clone(), Arc::new(work))));
        });
        earlier.iter().chain(&self.stand_ins).for_each(|name| agent.queue.add(name.clone()));
        Ok(())
    }

    /// `None` unless a change is on trial.
    pub fn observe(&mut self, context: &Context) -> Option<Situation> {
        self.record.trial.as_ref().filter(|trial| !trial.is_undone)?;
        let parts = context.parts(&self.record);
        let inventory = snapshot::inventory(&context.applied_works(&parts));
        let situation = Situation::new(inventory, &parts, |name| context.standings.get(name));
        self.clocks.observe(&situation, Instant::now());
        Some(situation)
    }

    pub async fn take_probe(&mut self, context: &Context, probe: &Probe) -> Result<()> {
        let Some(situation) = self.observe(context) else { return Ok(()) };
        let mut record = trial::after_probe(&self.record, &mut self.clocks, &situation, probe);
        if record == self.record {
            return Ok(());
        }
        let parts = context.parts(&record);
        let reached = |record: &Record| record.trial.as_ref().and_then(|trial| trial.reached);
        if reached(&record).is_some() && reached(&record) != reached(&self.record) {
            record.latest = Some(context.take_snapshot(&record, &parts).await?);
        }
        self.save(context, record).await?;
        if self.record.is_undone() {
            let cause = probe.failure.as_deref();
            tracing::warn!(of = self.record.group, cause, "undoing a change, since the hub is out of reach after it");
        }
        parts.iter().for_each(|part| context.agent.queue.add(part.name.clone()));
        Ok(())
    }

    pub async fn close(&mut self, context: &Context) -> Result<()> {
        let parts = context.parts(&self.record);
        let latest = context.take_snapshot(&self.record, &parts).await?;
        self.save(context, Record { latest: Some(latest), trial: None, ..self.record.clone() }).await?;
        parts.iter().for_each(|part| context.agent.queue.add(part.name.clone()));
        Ok(())
    }

    async fn save(&mut self, context: &Context, record: Record) -> Result<()> {
        let drops_one = self.record.snapshots().any(|old| record.snapshots().all(|new| new != old));
        self.record = context.store.save(record).await?;
        if drops_one {
            // The next change deletes what this leaves.
            let _ = context.store.tidy(&self.record).await;
        }
        Ok(())
    }
}
