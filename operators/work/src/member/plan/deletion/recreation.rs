//! What speaks against deleting an object in order to create it anew.

use pennant_api::names::{AGENT_NAMESPACE, WORK_ACCOUNT};
use serde_json::Value;

use super::marks;
use crate::member::model::{desired::DesiredObject, manifest::holds_data, owners};

/// The end of a sentence that begins with "it is not recreated, since".
pub fn objection(desired: &DesiredObject, live: &Value) -> Option<String> {
    if holds_data(&desired.identity) {
        return Some(format!("what a {} holds would be lost", desired.identity.kind));
    }
    let mark = |object: &Value| marks::keeping(object, true).or_else(|| marks::keeping(object, false));
    if let Some(mark) = mark(live).or_else(|| mark(&desired.manifest.body())) {
        return Some(format!("it is marked with {mark}"));
    }
    if let Some(owner) = owners::foreign(live) {
        return Some(format!("a {} owns it", owner["kind"].as_str().unwrap_or_default()));
    }
    let mut subjects = live["subjects"].as_array().into_iter().flatten();
    if subjects.any(|subject| subject["namespace"] == AGENT_NAMESPACE && subject["name"] == WORK_ACCOUNT) {
        return Some(format!("{WORK_ACCOUNT} might lose the right to create it"));
    }
    None
}
