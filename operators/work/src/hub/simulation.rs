//! The hub's half over a hub in memory, where namespaces and CRDs count as present and old.

use std::collections::HashMap;

use pennant_api::{
    names::member_of,
    registration::CONNECTED,
    work::{CLEANUP_FINALIZER, CLEARANCE_ANNOTATION, CONFIRMED_ANNOTATION, RELEASE_ANNOTATION},
};
use pennant_runtime::{
    Key, Metadata, Orphaned, Result,
    claims::{Claims, Inquiry},
    kinds::{CRD, NAMESPACE, REGISTRATION, WORK},
};
use pennant_store::{Store, item};
use serde::Deserialize;
use serde_json::{Value, json};

use super::plan::{self, Action, LiveWork, Look, Plan, Registration, Watched, WorkSummary};

#[derive(Default)]
pub struct Finalizer {
    orphaned: Orphaned,
    /// What was made of each Work, and of which `resourceVersion`.
    summaries: HashMap<Key, (Value, WorkSummary)>,
}

impl Finalizer {
    /// One pass, which makes at most one write. A deletion takes two: one to confirm it, one to let the Work go.
    pub fn reconcile(&mut self, work: &Key, hub: &mut Store, claims: &mut dyn FnMut(&Inquiry, &mut Store) -> Claims) {
        let Some(watched) = self.watched(work, hub) else { return self.orphaned.forget(work) };
        let mut plan = plan::start(watched);
        while let Plan::Observe(look) = plan {
            plan = self.observe(work, hub, look, claims);
        }
        if let Plan::Execute(action) = plan {
            // The next pass makes up for a write that fails.
            let _ = execute(work, hub, action);
        }
    }

    fn watched(&mut self, key: &Key, hub: &Store) -> Option<Watched> {
        let work = self.summary(key, hub.get(&WORK.kind, key)?)?;
        let registration = member_of(&key.namespace).and_then(|name| hub.get(&REGISTRATION.kind, &Key::new("", name)));
        let connected = registration.and_then(connected);
        Some(Watched {
            key: key.clone(),
            work,
            is_registered: registration.is_some(),
            is_connected: connected.is_some_and(|connected| connected["status"] == "True"),
            disconnected_since: connected
                .filter(|connected| connected["status"] != "True")
                .and_then(|connected| connected["lastTransitionTime"].as_str()?.parse().ok()),
            namespace_deleted: None,
            crd_deleted: None,
            latest_deletion: None,
            now: hub.clock.utc,
        })
    }

    fn summary(&mut self, key: &Key, object: &Value) -> Option<WorkSummary> {
        let version = &object["metadata"]["resourceVersion"];
        if let Some((_, work)) = self.summaries.get(key).filter(|(known, _)| known == version) {
            return Some(work.clone());
        }
        let (work, metadata) = WorkSummary::read(&item(object))?;
        self.orphaned.observe(key, &metadata);
        self.summaries.insert(key.clone(), (version.clone(), work.clone()));
        Some(work)
    }

    fn observe(
        &self,
        key: &Key,
        hub: &mut Store,
        look: Look,
        claims: &mut dyn FnMut(&Inquiry, &mut Store) -> Claims,
    ) -> Plan {
        match look {
            Look::Claims(inquiry, then) => then(Some(claims(&inquiry, hub))),
            Look::Work(then) => then(hub.get(&WORK.kind, key).and_then(|work| self.live_work(work, hub))),
            Look::Registration(name, then) => {
                then(hub.get(&REGISTRATION.kind, &Key::new("", name)).and_then(Registration::of))
            }
            Look::Metadata(kind, _, then) if [&NAMESPACE, &CRD].contains(&kind) => then(Some(Metadata::default())),
            Look::Metadata(kind, key, then) => then(hub.get(&kind.kind, &key).and_then(metadata)),
        }
    }

    fn live_work(&self, object: &Value, hub: &Store) -> Option<LiveWork> {
        let mut work = LiveWork::read(&item(object), &self.orphaned, hub.clock.utc).ok()?;
        if object["status"].is_null() {
            // The CRD's default.
            work.status.observed_generation = -1;
        }
        Some(work)
    }
}

fn metadata(object: &Value) -> Option<Metadata> {
    Metadata::deserialize(&object["metadata"]).ok()
}

fn connected(registration: &Value) -> Option<&Value> {
    registration["status"]["conditions"].as_array()?.iter().find(|condition| condition["type"] == CONNECTED)
}

/// Nothing comes between a pass's reads and its write, so every precondition holds.
fn execute(key: &Key, hub: &mut Store, action: Action) -> Result<()> {
    if let Action::Delete { .. } = action {
        return hub.delete(&WORK.kind, key);
    }
    let edit = |work: &mut Value| match action {
        Action::AddFinalizer { .. } => match &mut work["metadata"]["finalizers"] {
            Value::Array(finalizers) => finalizers.push(CLEANUP_FINALIZER.into()),
            absent => *absent = json!([CLEANUP_FINALIZER]),
        },
        Action::ConfirmDeletion { uid, .. } => work["metadata"]["annotations"][CONFIRMED_ANNOTATION] = uid.into(),
        Action::OrderRelease { cause, .. } => work["metadata"]["annotations"][RELEASE_ANNOTATION] = cause.into(),
        Action::Answer { clearance, .. } => {
            work["metadata"]["annotations"][CLEARANCE_ANNOTATION] = json!(clearance).to_string().into();
        }
        Action::SetConditions { conditions, .. } => work["status"]["conditions"] = json!(conditions),
        Action::RemoveFinalizer { remaining, .. } => work["metadata"]["finalizers"] = remaining.into(),
        Action::WriteStatus { after, .. } => work["status"] = json!(after),
        Action::Delete { .. } => {}
    };
    hub.update(&WORK.kind, key, edit).map(drop)
}
