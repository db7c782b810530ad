//! The entries of a diff's answer, as the agent makes them.

use pennant_api::diff::{Action, Change};
use pennant_manifest::Identity;
use pennant_runtime::Outcome;

pub fn change(action: Action, object: &Identity) -> Change {
    let Identity { group, kind, namespace, name } = object.clone();
    Change { action, group, kind, namespace, name, ..Change::default() }
}

pub fn saying(action: Action, object: &Identity, message: impl Into<String>) -> Change {
    Change { message: message.into(), ..change(action, object) }
}

pub fn because(action: Action, object: &Identity, cause: Outcome) -> Change {
    Change { reason: cause.reason.to_string(), ..saying(action, object, cause.message) }
}

pub fn object_of(Change { group, kind, namespace, name, .. }: &Change) -> Identity {
    Identity { group: group.clone(), kind: kind.clone(), namespace: namespace.clone(), name: name.clone() }
}
