//! A cluster's objects in memory, for the simulation of the planners.
//!
//! It keeps the little of Kubernetes that the planners' promises rest on: UIDs, resource versions, generations and
//! finalizers. It serves no requests, and what depends on a real API server is tested against one.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use chrono::{DateTime, SecondsFormat, Utc};
use kube::core::Status;
use pennant_runtime::{Error, Item, Key, Result, error::Cause};
use serde_json::{Value, json};

/// One moment of simulated time, on both of the clocks that the operators read.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    pub utc: DateTime<Utc>,
    pub instant: Instant,
}

impl Default for Clock {
    fn default() -> Self {
        Self { utc: DateTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000), instant: Instant::now() }
    }
}

impl Clock {
    pub fn advance(&mut self, time: Duration) {
        self.utc += time;
        self.instant += time;
    }

    fn timestamp(&self) -> Value {
        self.utc.to_rfc3339_opts(SecondsFormat::Secs, true).into()
    }
}

/// Objects by their `kind` and key.
#[derive(Clone, Debug, Default)]
pub struct Store {
    pub clock: Clock,
    /// After this many more writes the next ones fail, as if the writer had died. `None` for no limit.
    pub writes_left: Option<usize>,
    objects: BTreeMap<(String, Key), Value>,
    version: u64,
}

pub fn key_of(object: &Value) -> Key {
    let text = |field: &str| object["metadata"][field].as_str().unwrap_or_default();
    Key::new(text("namespace"), text("name"))
}

/// The object as a watch would hand it to an operator.
pub fn item(object: &Value) -> Item {
    let text = |field: &str| object["metadata"][field].as_str().unwrap_or_default().to_owned();
    Item {
        key: key_of(object),
        uid: text("uid"),
        resource_version: text("resourceVersion"),
        // Unlike `Display`, this is compiled with this crate, and so optimised.
        json: serde_json::to_string(object).unwrap_or_default().into(),
    }
}

/// An API server's refusal.
pub fn refusal(code: u16, message: &str) -> Error {
    Error::new(
        "simulated request",
        Cause::Refused(Box::new(Status { code, message: message.into(), ..Status::default() })),
    )
}

impl Store {
    /// Rises with every change to any object.
    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn get(&self, kind: &str, key: &Key) -> Option<&Value> {
        self.objects.get(&(kind.into(), key.clone()))
    }

    pub fn list(&self, kind: &str) -> impl Iterator<Item = &Value> {
        let from_first = self.objects.range((kind.to_owned(), Key::new("", ""))..);
        from_first.take_while(move |((listed, _), _)| listed == kind).map(|(_, object)| object)
    }

    pub fn all(&self) -> impl Iterator<Item = &Value> {
        self.objects.values()
    }

    pub fn create(&mut self, mut object: Value) -> Result<Value> {
        self.spend_write()?;
        let place = (object["kind"].as_str().unwrap_or_default().to_owned(), key_of(&object));
        if self.objects.contains_key(&place) {
            return Err(refusal(409, "it exists already"));
        }
        object["metadata"]["uid"] = format!("uid-{}", self.version + 1).into();
        object["metadata"]["generation"] = json!(1);
        object["metadata"]["creationTimestamp"] = self.clock.timestamp();
        Ok(self.keep(place, object))
    }

    /// Edits an object. An edit that sets another `resourceVersion` than the stored one conflicts, and one that
    /// changes nothing leaves the version as it is.
    pub fn update(&mut self, kind: &str, key: &Key, edit: impl FnOnce(&mut Value)) -> Result<Value> {
        self.spend_write()?;
        let stored = self.get(kind, key).ok_or_else(|| refusal(404, "it is not there"))?;
        let mut object = stored.clone();
        edit(&mut object);
        if object["metadata"]["resourceVersion"] != stored["metadata"]["resourceVersion"] {
            return Err(refusal(409, "it has been modified"));
        }
        if object == *stored {
            return Ok(object);
        }
        if object["spec"] != stored["spec"] {
            raise_generation(&mut object);
        }
        Ok(self.keep((kind.into(), key.clone()), object))
    }

    /// Deletes an object, which stays as terminating while it has finalizers. It is no error if it is gone already.
    pub fn delete(&mut self, kind: &str, key: &Key) -> Result<()> {
        self.spend_write()?;
        if let Some(mut object) = self.get(kind, key).filter(|object| !is_terminating(object)).cloned() {
            object["metadata"]["deletionTimestamp"] = self.clock.timestamp();
            raise_generation(&mut object);
            self.keep((kind.into(), key.clone()), object);
        }
        Ok(())
    }

    fn keep(&mut self, place: (String, Key), mut object: Value) -> Value {
        self.version += 1;
        object["metadata"]["resourceVersion"] = self.version.to_string().into();
        let has_finalizers = object["metadata"]["finalizers"].as_array().is_some_and(|all| !all.is_empty());
        if is_terminating(&object) && !has_finalizers {
            self.objects.remove(&place);
        } else {
            self.objects.insert(place, object.clone());
        }
        object
    }

    fn spend_write(&mut self) -> Result<()> {
        if self.writes_left == Some(0) {
            return Err(Error::new("simulated request", Cause::Unreachable("the connection was closed".into())));
        }
        self.writes_left = self.writes_left.map(|left| left - 1);
        Ok(())
    }
}

pub fn is_terminating(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

fn raise_generation(object: &mut Value) {
    let generation = &mut object["metadata"]["generation"];
    *generation = json!(generation.as_i64().unwrap_or_default() + 1);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn store_with_a_work() -> (Store, Key) {
        let mut store = Store::default();
        store.create(json!({"kind": "Work", "metadata": {"name": "a", "finalizers": ["f"]}})).unwrap();
        (store, Key::new("", "a"))
    }

    #[test]
    fn only_a_change_to_the_spec_raises_the_generation() {
        let (mut store, key) = store_with_a_work();
        assert_eq!(store.update("Work", &key, |work| work["status"] = json!(1)).unwrap()["metadata"]["generation"], 1);
        assert_eq!(store.update("Work", &key, |work| work["spec"] = json!(1)).unwrap()["metadata"]["generation"], 2);
        let stale = store.update("Work", &key, |work| work["metadata"]["resourceVersion"] = json!("1"));
        assert!(stale.unwrap_err().is_conflict());
    }

    #[test]
    fn a_deleted_object_goes_with_its_last_finalizer() {
        let (mut store, key) = store_with_a_work();
        store.delete("Work", &key).unwrap();
        assert!(is_terminating(store.get("Work", &key).unwrap()));
        store.update("Work", &key, |work| work["metadata"]["finalizers"] = json!([])).unwrap();
        assert_eq!(store.get("Work", &key), None);
    }
}
