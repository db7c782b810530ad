//! A query as tests make it, wait for it and read it.

use std::ops::Deref;

use pennant_testbed::{Api, condition};
use serde_json::{Value, json};

pub fn manifest(namespace: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "pennant.dev/v1alpha1", "kind": "MultiClusterQuery", "metadata": {"namespace": namespace, "name": name}, "spec": spec})
}

/// A query on a hub, which is deleted when this is dropped.
pub struct Query {
    hub: Api,
    namespace: String,
    name: String,
    pub uid: String,
}

/// A query as it was read. Derefs to its status.
pub struct Answer(Value);

impl Query {
    #[track_caller]
    pub fn create(hub: &Api, manifest: &Value) -> Self {
        let created = hub.create(manifest);
        let field = |name: &str| created["metadata"][name].as_str().unwrap().to_owned();
        Self { hub: hub.clone(), namespace: field("namespace"), name: field("name"), uid: field("uid") }
    }

    pub fn now(&self) -> Answer {
        Answer(self.hub.get("mcq", &self.namespace, &self.name))
    }

    /// Waits for a status of the current generation that passes `test`.
    #[track_caller]
    pub fn until(&self, test: impl Fn(&Answer) -> bool) -> Answer {
        Answer(self.hub.wait_for("mcq", &self.namespace, &self.name, |query| {
            query["status"]["observedGeneration"] == query["metadata"]["generation"] && test(&Answer(query.clone()))
        }))
    }

    #[track_caller]
    pub fn complete(&self) -> Answer {
        self.until(|answer| answer.is("Complete") == "True")
    }

    /// Waits until `Ready` has this reason.
    #[track_caller]
    pub fn reason(&self, reason: &str) -> Answer {
        self.until(|answer| answer.condition("Ready")["reason"] == reason)
    }

    /// Waits until exactly these clusters have problems, each written as `CLUSTER REASON`.
    #[track_caller]
    pub fn with_problems(&self, problems: &[&str]) -> Answer {
        self.until(|answer| answer.problems() == problems)
    }

    #[track_caller]
    pub fn change(&self, spec: Value) -> &Self {
        self.hub.patch("mcq", &self.namespace, &self.name, &json!({"spec": spec}));
        self
    }
}

impl Drop for Query {
    fn drop(&mut self) {
        self.hub.try_delete("mcq", &self.namespace, &self.name).ok();
    }
}

impl Answer {
    pub fn condition(&self, type_: &str) -> &Value {
        condition(&self.0, type_)
    }

    pub fn is(&self, type_: &str) -> &str {
        self.condition(type_)["status"].as_str().unwrap_or_default()
    }

    pub fn message(&self, type_: &str) -> &str {
        self.condition(type_)["message"].as_str().unwrap_or_default()
    }

    pub fn problems(&self) -> Vec<String> {
        listed(&self["problems"], &["/cluster", "/reason"])
    }

    pub fn result(&self) -> &Value {
        &self["results"][0]
    }

    /// The rows of the first result, each as `CLUSTER NAME`.
    pub fn names(&self) -> Vec<String> {
        self.rows(0, &["/cluster", "/name"])
    }

    pub fn rows(&self, result: usize, pointers: &[&str]) -> Vec<String> {
        listed(&self["results"][result]["rows"], pointers)
    }
}

impl Deref for Answer {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0["status"]
    }
}

/// Each entry of a list as its values at `pointers`, with spaces between them.
pub fn listed(list: &Value, pointers: &[&str]) -> Vec<String> {
    let text = |value: Option<&Value>| match value.unwrap_or(&Value::Null) {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let line =
        |entry: &Value| pointers.iter().map(|pointer| text(entry.pointer(pointer))).collect::<Vec<_>>().join(" ");
    list.as_array().into_iter().flatten().map(line).collect()
}
