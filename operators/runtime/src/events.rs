//! Kubernetes Events. They are sent in the background, and dropped rather than holding up the work.
//!
//! The rights needed are `create` and `patch` on `events.events.k8s.io`. Events of cluster-scoped objects go to `default`.

use std::{collections::VecDeque, time::Duration};

use chrono::{SecondsFormat, Utc};
use pennant_api::{
    Condition, Reason,
    condition::{self, READY, RECONCILING},
    names::FIELD_MANAGER,
};
use serde_json::json;
use tokio::sync::mpsc;

use crate::{Cluster, Key, Kind, Result, text};

const BACKLOG: usize = 1024;
const DEADLINE: Duration = Duration::from_secs(10);
/// The API server refuses a longer note.
const NOTE_LIMIT: usize = 1024;
/// How many of the latest Events are counted up, instead of repeated, when they happen again.
const REMEMBERED: usize = 128;

static EVENT: Kind = Kind::namespaced("events.k8s.io", "v1", "Event", "events");

pub(crate) struct Publisher(mpsc::Sender<Box<Event>>);

/// kube's recorder leaves the note out when it compares Events, and so swallows a new cause under a known reason.
#[derive(PartialEq)]
struct Event {
    kind: Kind,
    key: Key,
    uid: String,
    type_: &'static str,
    reason: String,
    note: String,
}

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
        publish(cluster, self, "Normal", reason.as_str(), message);
    }

    pub fn warning(self, cluster: &Cluster, reason: Reason, message: &str) {
        publish(cluster, self, "Warning", reason.as_str(), message);
    }
}

pub fn normal(cluster: &Cluster, subject: Subject<'_>, reason: &str, message: &str) {
    publish(cluster, subject, "Normal", reason, message);
}

pub fn warning(cluster: &Cluster, subject: Subject<'_>, reason: &str, message: &str) {
    publish(cluster, subject, "Warning", reason, message);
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
    let is_fine = ready.is_true() || (condition::is_true(after, RECONCILING) && !lost);
    publish(cluster, subject, if is_fine { "Normal" } else { "Warning" }, &ready.reason, &ready.message);
}

fn publish(
    cluster: &Cluster,
    Subject { kind, key, uid }: Subject<'_>,
    type_: &'static str,
    reason: &str,
    message: &str,
) {
    tracing::info!(kind = %kind.kind, object = %key, reason, "{message}");
    let note = text::bounded(message, NOTE_LIMIT);
    let event = Event { kind: kind.clone(), key: key.clone(), uid: uid.into(), type_, reason: reason.into(), note };
    let Publisher(backlog) = cluster.publisher.get_or_init(|| Publisher::start(cluster));
    let _ = backlog.try_send(Box::new(event));
}

impl Publisher {
    fn start(cluster: &Cluster) -> Self {
        let (backlog, mut waiting) = mpsc::channel::<Box<Event>>(BACKLOG);
        let cluster = cluster.detached().with_deadline(DEADLINE);
        tokio::spawn(async move {
            let mut recent = VecDeque::new();
            while let Some(event) = waiting.recv().await {
                let earlier = recent.iter().position(|(earlier, _)| *earlier == event).and_then(|at| recent.remove(at));
                match event.send(&cluster, earlier.map(|(_, stored)| stored)).await {
                    Ok(stored) => recent.push_front((event, stored)),
                    Err(error) => tracing::debug!(%error, "dropped an Event"),
                }
                recent.truncate(REMEMBERED);
            }
        });
        Self(backlog)
    }
}

impl Event {
    /// Takes and returns the stored Event's name and count.
    async fn send(&self, cluster: &Cluster, stored: Option<(String, i32)>) -> Result<(String, i32)> {
        let Self { kind, key, uid, type_, reason, note } = self;
        let (home, now) = (if kind.namespaced { &key.namespace } else { "default" }, Utc::now());
        let time = now.to_rfc3339_opts(SecondsFormat::Micros, true);
        if let Some((name, count)) = stored.map(|(name, count)| (name, count.saturating_add(1))) {
            let series = json!({"series": {"count": count, "lastObservedTime": time}});
            match cluster.merge_patch(&EVENT.named(home, &name), &series).await {
                // It has expired.
                Err(error) if error.is_not_found() => {}
                patched => return patched.map(|_| (name, count)),
            }
        }
        let stem = key.name[..key.name.floor_char_boundary(200)].trim_end_matches(['.', '-']);
        let name = format!("{stem}.{:x}", now.timestamp_nanos_opt().unwrap_or_default());
        let event = json!({
            "metadata": {"name": name},
            "regarding": {
                "apiVersion": kind.api_version(),
                "kind": kind.kind,
                "namespace": key.namespace,
                "name": key.name,
                "uid": uid,
            },
            "type": type_,
            "reason": reason,
            "note": note,
            "action": "Reconcile",
            "eventTime": time,
            "reportingController": FIELD_MANAGER,
            "reportingInstance": FIELD_MANAGER,
        });
        cluster.create(&EVENT.within(home), &event).await.map(|_| (name, 1))
    }
}
