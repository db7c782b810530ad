//! Kubernetes Events. They are sent in the background, and dropped rather than holding up the work.
//!
//! The rights needed are `create` and `patch` on `events.events.k8s.io`. Events of cluster-scoped objects go to `default`.

use std::{collections::VecDeque, time::Duration};

use k8s_openapi::{
    api::{
        core::v1::ObjectReference,
        events::v1::{Event, EventSeries},
    },
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use kube::{
    Api,
    api::{ObjectMeta, Patch, PatchParams, PostParams},
};
use pennant_api::{
    Condition, Reason,
    condition::{self, READY, RECONCILING},
    names::FIELD_MANAGER,
};
use serde_json::json;
use tokio::sync::mpsc;

#[allow(deprecated)]
pub use crate::deprecated::{normal, warning};
use crate::{Cluster, Key, Kind, Result, client, text};

const BACKLOG: usize = 1024;
const DEADLINE: Duration = Duration::from_secs(10);
/// The API server refuses a longer note.
const NOTE_LIMIT: usize = 1024;
/// How many of the latest Events are counted up, instead of repeated, when they happen again.
const REMEMBERED: usize = 128;

/// The object that a status or an Event is about.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub kind: &'a Kind,
    pub key: &'a Key,
    pub uid: &'a str,
}

impl Subject<'_> {
    /// Publishes an Event about something that went as it should.
    pub fn normal(self, cluster: &Cluster, reason: Reason, message: &str) {
        self.publish(cluster, "Normal", reason.as_str(), message);
    }

    pub fn warning(self, cluster: &Cluster, reason: Reason, message: &str) {
        self.publish(cluster, "Warning", reason.as_str(), message);
    }

    pub(crate) fn publish(self, cluster: &Cluster, type_: &'static str, reason: &str, message: &str) {
        let Self { kind, key, uid } = self;
        tracing::info!(kind = %kind.kind, object = %key, reason, "{message}");
        let note = text::bounded(message, NOTE_LIMIT);
        let notice =
            Notice { kind: kind.clone(), key: key.clone(), uid: uid.into(), type_, reason: reason.into(), note };
        let _ = cluster.shared_state(|| Publisher::start(cluster)).backlog.try_send(Box::new(notice));
    }
}

/// Publishes an Event if `Ready` has changed its status or its reason. Call it once the new status is written.
pub fn on_transition(cluster: &Cluster, subject: Subject<'_>, before: &[Condition], after: &[Condition]) {
    let Some(ready) = condition::find(after, READY) else { return };
    let old = condition::find(before, READY);
    if old.is_some_and(|old| (old.status, &old.reason) == (ready.status, &ready.reason)) {
        return;
    }
    // Work on a new spec is normal. Losing `Ready` under the same spec is not.
    let lost = old.is_some_and(|old| old.is_true() && old.observed_generation == ready.observed_generation);
    let is_fine =
        ready.is_true() || ready.has_reason(Reason::Removed) || (condition::is_true(after, RECONCILING) && !lost);
    subject.publish(cluster, if is_fine { "Normal" } else { "Warning" }, &ready.reason, &ready.message);
}

struct Publisher {
    backlog: mpsc::Sender<Box<Notice>>,
}

/// What an Event says. kube's recorder leaves the note out when it compares two, and so swallows a new cause under a
/// known reason.
#[derive(PartialEq)]
struct Notice {
    kind: Kind,
    key: Key,
    uid: String,
    type_: &'static str,
    reason: String,
    note: String,
}

/// The Event that a notice was last stored as.
struct Stored {
    name: String,
    count: i32,
}

impl Publisher {
    fn start(cluster: &Cluster) -> Self {
        let (backlog, mut waiting) = mpsc::channel::<Box<Notice>>(BACKLOG);
        let client = cluster.detached().with_deadline(DEADLINE).client();
        tokio::spawn(async move {
            let mut recent = VecDeque::new();
            while let Some(notice) = waiting.recv().await {
                let position = recent.iter().position(|(earlier, _)| *earlier == notice);
                let stored = position.and_then(|position| recent.remove(position)).map(|(_, stored)| stored);
                match notice.send(&client, stored).await {
                    Ok(stored) => recent.push_front((notice, stored)),
                    Err(error) => tracing::debug!(%error, "dropped an Event"),
                }
                recent.truncate(REMEMBERED);
            }
        });
        Self { backlog }
    }
}

impl Notice {
    async fn send(&self, client: &kube::Client, stored: Option<Stored>) -> Result<Stored> {
        let namespace = if self.kind.namespaced { &self.key.namespace } else { "default" };
        let events = Api::<Event>::namespaced(client.clone(), namespace);
        let field_manager = Some(FIELD_MANAGER.to_owned());
        let now = Timestamp::now();
        if let Some(Stored { name, count }) = stored {
            let count = count.saturating_add(1);
            let patch = Patch::Merge(json!({"series": EventSeries { count, last_observed_time: MicroTime(now) }}));
            let params = PatchParams { field_manager: field_manager.clone(), ..PatchParams::default() };
            match events.patch(&name, &params, &patch).await.map_err(|error| client::error_of(&error)) {
                // It has expired.
                Err(error) if error.is_not_found() => {}
                patched => return patched.map(|_| Stored { name, count }),
            }
        }
        let stem = self.key.name[..self.key.name.floor_char_boundary(200)].trim_end_matches(['.', '-']);
        let name = format!("{stem}.{:x}", now.as_nanosecond());
        let params = PostParams { field_manager, ..PostParams::default() };
        events.create(&params, &self.event(&name, now)).await.map_err(|error| client::error_of(&error))?;
        Ok(Stored { name, count: 1 })
    }

    fn event(&self, name: &str, now: Timestamp) -> Event {
        Event {
            metadata: ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() },
            regarding: Some(ObjectReference {
                api_version: Some(self.kind.api_version()),
                kind: Some(self.kind.kind.to_string()),
                namespace: Some(self.key.namespace.clone()),
                name: Some(self.key.name.clone()),
                uid: Some(self.uid.clone()),
                ..ObjectReference::default()
            }),
            type_: Some(self.type_.into()),
            reason: Some(self.reason.clone()),
            note: Some(self.note.clone()),
            action: Some("Reconcile".into()),
            event_time: Some(MicroTime(now)),
            reporting_controller: Some(FIELD_MANAGER.into()),
            reporting_instance: Some(FIELD_MANAGER.into()),
            ..Event::default()
        }
    }
}
