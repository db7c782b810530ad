//! The few digests that the agent keeps of a managed object, in place of the object.

use pennant_api::names::MANAGED_LABEL;
use pennant_expression::health::Rule;
use pennant_manifest::{diff, digest::digest, fields, pointer::Pointer, tracking};
use pennant_runtime::{Digest, Key};
use serde_json::{Map, Value};

use super::{
    field_managers,
    owners::{self, Owner},
};
use crate::member::health::{self, ObjectHealth};

#[derive(Debug, PartialEq)]
pub struct Summary {
    pub uid: String,
    pub owners: Vec<Owner>,
    /// Changes with anything but the status.
    pub content: Digest,
    /// See [`applied_digest`], with nothing ignored.
    pub applied: String,
    /// Another field manager has written more than the status.
    pub has_other_writers: bool,
    pub health: ObjectHealth,
    pub has_outdated_pods: bool,
    /// The Helm release that the object came from.
    pub helm_release: Option<Box<Key>>,
}

impl Summary {
    pub fn of(object: &Value, health_rule: Option<&Rule>) -> Self {
        let metadata = &object["metadata"];
        let content = diff::content(object);
        let beyond_content = ["uid", "ownerReferences", "labels", "deletionTimestamp"].map(|field| &metadata[field]);
        Self {
            uid: metadata["uid"].as_str().unwrap_or_default().into(),
            owners: owners::applied_works(object),
            content: Digest::of_json(&(&content, beyond_content)),
            applied: digest_of_content(object, content, &[]),
            has_other_writers: field_managers::has_other_writers(object),
            health: health::of_object(object, health_rule),
            has_outdated_pods: pennant_manifest::health::has_outdated_pods(object),
            helm_release: tracking::helm_release(object).map(|(namespace, name)| Box::new(Key::new(namespace, name))),
        }
    }
}

/// Whether the object has the label that the agent's watches select.
pub fn is_managed(object: &Value) -> bool {
    object["metadata"]["labels"][MANAGED_LABEL] == "true"
}

/// A digest that drift changes, and the work of controllers and changes to `ignored` fields do not.
pub fn applied_digest(object: &Value, ignored: &[Pointer]) -> String {
    digest_of_content(object, diff::content(object), ignored)
}

fn digest_of_content(object: &Value, mut content: Value, ignored: &[Pointer]) -> String {
    for path in ignored {
        path.clear(&mut content);
    }
    let mut applied = fields::project(&content, &field_managers::watched(object));
    // Other managers' labels decide whether there is a map at all.
    if let Some(Value::Object(metadata)) = applied.get_mut("metadata") {
        metadata.retain(|_, marks| !marks.as_object().is_some_and(Map::is_empty));
    }
    digest(&(applied, &object["metadata"]["labels"][MANAGED_LABEL], ignored))
}
