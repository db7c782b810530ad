//! Writes an object's status.

use pennant_api::Condition;
use serde::Serialize;

pub use crate::events::Subject;
use crate::{Cache, Cluster, Item, Result, events};

/// Stores one object's status, and makes its cache show it at once. Use it only for a status that has changed.
pub struct StatusWriter<'a, T> {
    pub cluster: &'a Cluster,
    pub cache: &'a Cache<T>,
    pub subject: Subject<'a>,
}

/// An object's conditions in the stored status, and in the new one.
#[derive(Clone, Copy)]
pub struct Transition<'a> {
    pub before: &'a [Condition],
    pub after: &'a [Condition],
}

impl<T: Send + Sync + 'static> StatusWriter<'_, T> {
    /// Also publishes an Event if `Ready` has changed. Returns the object as stored, or `None` if it is gone.
    pub async fn write(&self, status: &impl Serialize, transition: Transition<'_>) -> Result<Option<Item>> {
        let written = self.write_without_event(status).await?;
        if written.is_some() {
            events::on_transition(self.cluster, self.subject, transition.before, transition.after);
        }
        Ok(written)
    }

    pub async fn write_without_event(&self, status: &impl Serialize) -> Result<Option<Item>> {
        let written = write(self.cluster, self.subject, status).await?;
        if let Some(written) = &written {
            self.cache.remember(written);
        }
        Ok(written)
    }
}

#[derive(Serialize)]
struct Operation<'a, V> {
    op: &'static str,
    path: &'static str,
    value: &'a V,
}

/// Replaces the whole status, and returns the object for [`Cache::remember`](crate::Cache::remember), or `None` if it is
/// gone. Call it only with a status that differs from the stored one.
///
/// A JSON Patch needs no `resourceVersion`, so it cannot conflict with a change to the spec, and is not parsed as YAML.
/// Its test keeps the status off a newer object of the same name.
pub async fn write(cluster: &Cluster, subject: Subject<'_>, status: &impl Serialize) -> Result<Option<Item>> {
    let Subject { kind, key, uid } = subject;
    let patch = (
        Operation { op: "test", path: "/metadata/uid", value: &uid },
        Operation { op: "add", path: "/status", value: status },
    );
    match cluster.json_patch(&kind.named(&key.namespace, &key.name).join("status"), &patch).await {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}
