//! The rules that the status of every user-facing Pennant kind keeps at all times, so that kstatus judges it rightly.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{condition, failure};

const KINDS: [&str; 6] =
    ["ClusterRegistration", "ClusterResourcePlacement", "DNSBridge", "MultiClusterQuery", "PlacementDiff", "Work"];

/// How every ServiceAccount token begins.
const TOKEN: &str = "eyJhbGciOi";

/// Fails if the object is of a Pennant kind and breaks a rule.
#[track_caller]
pub fn check(object: &Value) {
    let broken = broken_rules(object);
    assert!(
        broken.is_empty(),
        "{} {} at generation {} breaks the status rules: {}\n{}",
        object["kind"],
        object["metadata"]["name"],
        object["metadata"]["generation"],
        broken.join("; "),
        failure::cut(&format!("{:#}", object["status"]), 4000)
    );
}

fn broken_rules(object: &Value) -> Vec<String> {
    let status = &object["status"];
    // The upstream Work CRD has no observedGeneration, and no policy either.
    let upstream = object["kind"] == "Work" && object["spec"].get("policy").is_none();
    if upstream || !KINDS.iter().any(|kind| object["kind"] == *kind) {
        return Vec::new();
    }
    let Some(observed) = status["observedGeneration"].as_i64() else {
        return vec!["there is no observedGeneration".into()];
    };
    let generation = object["metadata"]["generation"].as_i64().unwrap_or_default();
    let is = |type_| condition(object, type_)["status"] == "True";
    let mut broken = Vec::new();
    let mut rule = |kept: bool, otherwise: &str| {
        if !kept {
            broken.push(otherwise.to_owned());
        }
    };

    rule(observed <= generation, "observedGeneration is ahead of the spec");
    rule(observed < 0 || !condition(object, "Ready").is_null(), "there is no Ready condition");
    rule(!(is("Ready") && is("Stalled")), "it is Ready and Stalled");
    rule(!(is("Ready") && is("Reconciling")), "it is Ready and Reconciling");
    rule(!(is("Reconciling") && is("Stalled")), "it is Reconciling and Stalled");
    rule(!status.to_string().contains(TOKEN), "it holds a token");

    let mut types = BTreeSet::new();
    for condition in status["conditions"].as_array().into_iter().flatten() {
        let text = |field: &str| condition[field].as_str().unwrap_or_default();
        let type_ = text("type");
        let own = condition["observedGeneration"].as_i64();
        rule(types.insert(type_), &format!("{type_} is there twice"));
        rule(is_camel_case(text("reason")), &format!("the reason of {type_} is not one CamelCase word"));
        rule(own.is_some_and(|own| own <= generation), &format!("{type_} has no valid observedGeneration"));
        if let "Ready" | "Reconciling" | "Stalled" = type_ {
            rule(own == Some(observed), &format!("{type_} is about another generation than the status"));
            let all_right = (type_ == "Ready") == (text("status") == "True");
            rule(all_right || !text("message").is_empty(), &format!("{type_} does not say why"));
        }
    }
    broken
}

fn is_camel_case(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_uppercase()) && word.chars().all(|c| c.is_ascii_alphanumeric())
}
