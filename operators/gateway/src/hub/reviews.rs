//! Answers a client's questions about its own rights, as `kubectl auth can-i` and k9s ask them.
//!
//! The member answers for the account that reads there, and in JSON whatever the question came as. That answer is then
//! corrected for this user.

use http::Method;
use pennant_api::{Labels, gateway::Level};
use serde_json::{Value, json};

use super::access::Access;
use crate::{
    answer::Refusal,
    judge::{Action, is_reserved, judge},
    path,
};

pub struct Asker<'a> {
    pub access: &'a Access,
    pub member: &'a str,
    pub labels: &'a Labels,
    pub member_level: Level,
}

pub fn corrected(action: Action, review: &[u8], asker: &Asker) -> Result<Value, Refusal> {
    let review = serde_json::from_slice(review).ok().filter(Value::is_object);
    let mut review = review.ok_or_else(|| Refusal::bad_gateway("the member's answer to the review cannot be read"))?;
    review["status"] = match action {
        Action::RulesReview => rules(&review, asker),
        _ => match allowed(&review, asker) {
            Ok(allowed) => json!({"allowed": allowed}),
            Err(refusal) => json!({"allowed": false, "reason": refusal.message}),
        },
    };
    Ok(review)
}

fn allowed(review: &Value, asker: &Asker) -> Result<bool, Refusal> {
    let (method, segments) = request_in(&review["spec"])?;
    let judged = judge(&method, &path::borrowed(&segments))?;
    asker.access.check(&judged, asker.member, asker.labels)?;
    Ok(match judged.action.level() {
        Level::Debug => asker.member_level == Level::Debug,
        _ => review["status"]["allowed"] == true,
    })
}

/// A request such as the review asks about.
fn request_in(spec: &Value) -> Result<(Method, Vec<String>), Refusal> {
    let is_resource = spec["resourceAttributes"].is_object();
    let attributes = &spec[if is_resource { "resourceAttributes" } else { "nonResourceAttributes" }];
    let field = |name: &str| attributes[name].as_str().unwrap_or_default();
    let method = match field("verb") {
        "get" | "list" | "watch" => Method::GET,
        "create" => Method::POST,
        "patch" => Method::PATCH,
        "delete" => Method::DELETE,
        verb => return Err(Refusal::forbidden(format!("the gateway passes no {verb:?}"))),
    };
    if !is_resource {
        return Ok((method, path::segments(field("path"))?));
    }
    let mut segments = match field("group") {
        "" => vec!["api", "v1"],
        group => vec!["apis", group, "v1"],
    };
    if !field("namespace").is_empty() {
        segments.extend(["namespaces", field("namespace")]);
    }
    segments.push(field("resource"));
    match (field("verb"), field("subresource")) {
        ("list" | "watch" | "create", "") => {}
        (_, "") => segments.push("NAME"),
        (_, subresource) => segments.extend(["NAME", subresource]),
    }
    Ok((method, segments.into_iter().map(str::to_owned).collect()))
}

fn rules(review: &Value, asker: &Asker) -> Value {
    let namespace = review["spec"]["namespace"].as_str().unwrap_or_default();
    let mut rules = Vec::new();
    if asker.access.namespace().is_none_or(|own| own == namespace) {
        rules.extend(review["status"]["resourceRules"].as_array().into_iter().flatten().filter_map(reading_part));
        let may_debug = asker.access.check_cluster(Level::Debug, asker.member, asker.labels).is_ok();
        if may_debug && asker.member_level == Level::Debug && !is_reserved(namespace) {
            let rule =
                |resources: &[&str], verbs: &[&str]| json!({"apiGroups": [""], "resources": resources, "verbs": verbs});
            rules.push(rule(&["pods/attach", "pods/exec", "pods/portforward"], &["get", "create"]));
            rules.push(rule(&["pods/ephemeralcontainers"], &["patch"]));
            rules.push(rule(&["pods"], &["delete"]));
        }
    }
    json!({"resourceRules": rules, "nonResourceRules": [], "incomplete": review["status"]["incomplete"] == true})
}

fn reading_part(rule: &Value) -> Option<Value> {
    let listed = |name: &str| rule[name].as_array().into_iter().flatten().filter_map(Value::as_str);
    let verbs: Vec<_> = ["get", "list", "watch"]
        .into_iter()
        .filter(|verb| listed("verbs").any(|has| has == *verb || has == "*"))
        .collect();
    let resources: Vec<_> = listed("resources").filter(|resource| *resource != "secrets").collect();
    (!verbs.is_empty() && !resources.is_empty()).then(|| {
        json!({"apiGroups": rule["apiGroups"], "resources": resources, "resourceNames": rule["resourceNames"], "verbs": verbs})
    })
}
