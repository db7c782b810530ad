//! What the member keeps of a release across restarts: its renders, and how far its hooks have got.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use pennant_api::{Duration, work::ObjectPatch};
use pennant_runtime::Key;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record {
    /// Empty for the hooks among plain manifests, whose release is named after their placement or Work.
    pub namespace: String,
    pub name: String,
    /// The Work that renders it and runs its hooks. Any other that names it only follows.
    pub holder: Option<Holder>,
    /// The next change is an upgrade.
    pub is_installed: bool,

    pub render: Option<StoredRender>,
    /// The last render before that one whose objects were let through.
    pub previous: Option<StoredRender>,
    /// A few from before that one, for a rollback. The newest is first, and each is of another input.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<StoredRender>,
    /// The objects of `render` have been let through.
    pub is_delivered: bool,
    /// It is to be rendered again, although the chart and the values are the same.
    pub is_stale: bool,
    pub attempt: Option<Attempt>,
    /// The last few values of `pennant.dev/retry` that have been acted on.
    pub retries: Vec<String>,

    /// The change that is under way.
    pub change: Option<Change>,
    /// The id of the change whose hooks have all run.
    pub finished: Option<String>,
    pub leaving: Option<Leaving>,
    /// The hooks of the present phase of `change` or `leaving`.
    pub run: HookRun,

    pub settings: Settings,
    /// Every CRD that the chart has had in `crds/`.
    pub crds: BTreeSet<String>,
    /// The newest Secret in which Helm itself has a record of the release.
    pub helm_record: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holder {
    pub name: String,
    pub uid: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredRender {
    /// A digest of what Helm printed, which names its Secrets.
    pub id: String,
    pub pieces: usize,
    /// A digest of the chart and the values.
    pub input: String,
    /// Tells one change from the next, for the hooks.
    pub change: String,
}

/// A render that has begun and not succeeded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempt {
    pub input: String,
    /// How often it was started without an end.
    pub starts: u32,
    pub failure: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub id: String,
    pub is_upgrade: bool,
    /// It has rollback hooks in place of those for an upgrade.
    #[serde(default)]
    pub is_rollback: bool,
    pub phase: Phase,
    pub is_loss_confirmed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    Pre,
    Post,
    Test,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Leaving {
    /// Its Work lets go of it, and no hook runs.
    LivesOn,
    PreDelete,
    Objects,
    PostDelete,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct HookRun {
    /// How many have succeeded.
    pub done: usize,
    pub started: Option<StartedHook>,
    /// Why the next one failed.
    pub failure: Option<String>,
    /// Their deletion policies have been carried out.
    pub is_cleaned_up: bool,
}

/// A Job or Pod that is waited for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StartedHook {
    pub is_job: bool,
    pub namespace: String,
    pub name: String,
    pub at: DateTime<Utc>,
    /// Absent while it is about to be created.
    pub uid: Option<String>,
}

/// What the Work said of the chart when it was last delivered. Delete hooks need that once the Work no longer does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Settings {
    pub entry: String,
    pub patches: Vec<ObjectPatch>,
    pub hook_timeout: Option<Duration>,
}

impl StartedHook {
    /// Why the next change waits.
    pub fn awaited(&self) -> String {
        let Self { namespace, name, .. } = self;
        let kind = if self.is_job { "Job" } else { "Pod" };
        format!("waiting for hook {kind} {namespace}/{name} of the last change to end; delete it to go on now")
    }
}

const RETRIES_KEPT: usize = 8;
const EARLIER_RENDERS_KEPT: usize = 3;

impl Record {
    pub fn new(key: &Key) -> Self {
        Self { namespace: key.namespace.clone(), name: key.name.clone(), ..Self::default() }
    }

    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    pub fn is_of_chart(&self) -> bool {
        !self.namespace.is_empty()
    }

    pub fn is_held_by(&self, work: &str) -> bool {
        self.holder.as_ref().is_some_and(|holder| holder.name == work)
    }

    /// The renders whose objects may be on the member, and not yet left to pruning.
    pub fn renders_in_use(&self) -> impl Iterator<Item = &StoredRender> {
        self.render.iter().chain(self.previous.iter().filter(|_| !self.is_delivered))
    }

    /// All that are stored, the newest first.
    pub fn kept_renders(&self) -> impl Iterator<Item = &StoredRender> {
        self.render.iter().chain(&self.previous).chain(&self.earlier)
    }

    /// The record with the newest render of this input as its own, if it keeps one and that changes anything.
    pub fn rolled_back(&self, input: &str) -> Option<Self> {
        let kept = self.kept_renders().find(|kept| kept.input == input)?;
        if self.render.as_ref() == Some(kept) && !self.is_stale {
            return None;
        }
        let mut record = self.clone();
        record.rendered(kept.clone());
        Some(record)
    }

    /// The record after a retry, if one of these values is new.
    pub fn retried(&self, values: &[&String]) -> Option<Self> {
        let new = values.iter().find(|value| !self.retries.contains(value))?;
        // Another render might have other passwords than those that the objects and the earlier hooks have had.
        let resumes = self.run.failure.is_some()
            && self.is_delivered
            && self.change.as_ref().is_some_and(|it| it.phase != Phase::Pre);
        let mut record = Self { attempt: None, is_stale: self.render.is_some() && !resumes, ..self.clone() };
        record.retries.insert(0, String::clone(new));
        record.retries.truncate(RETRIES_KEPT);
        if record.run.failure.is_some() {
            record.run = HookRun::default();
        }
        Some(record)
    }

    pub fn rendered(&mut self, render: StoredRender) {
        self.attempt = None;
        self.is_stale = false;
        if self.render.as_ref().is_some_and(|last| last.input == render.input && last.id == render.id) {
            return;
        }
        let last = self.render.replace(render);
        if std::mem::take(&mut self.is_delivered)
            && let Some(older) = std::mem::replace(&mut self.previous, last)
        {
            self.earlier.retain(|earlier| earlier.input != older.input);
            self.earlier.insert(0, older);
            self.earlier.truncate(EARLIER_RENDERS_KEPT);
        }
    }
}
