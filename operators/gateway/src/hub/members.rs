//! The resource `members`: the names and labels of the clusters that a user may reach.

use http::StatusCode;
use pennant_api::{LabelSelector, gateway::Level};
use pennant_runtime::kinds::GATEWAY_MEMBER;
use serde_json::{Value, json};

use super::{
    access::Access,
    fleet::{Fleet, Member},
};
use crate::{answer::Refusal, path};

pub fn get(fleet: &Fleet, access: &Access, name: &str) -> Result<Value, Refusal> {
    access.check_role(Level::Read)?;
    let member = fleet.member(name)?;
    access.check_cluster(Level::Read, name, &member.labels)?;
    Ok(object(&member, access))
}

pub fn list(fleet: &Fleet, access: &Access, query: Option<&str>) -> Result<Value, Refusal> {
    access.check_role(Level::Read)?;
    if path::parameter(query, "watch").is_some_and(|watch| watch != "false") {
        return Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "members can be listed, but not watched"));
    }
    let selector = path::parameter(query, "labelSelector").unwrap_or_default().parse::<LabelSelector>();
    let selector = selector.map_err(|error| Refusal::bad_request(format!("labelSelector: {error}")))?;
    let mut members = fleet.members();
    members.retain(|member| {
        selector.matches(&member.labels) && access.check_cluster(Level::Read, &member.name, &member.labels).is_ok()
    });
    let items: Vec<_> = members.iter().map(|member| object(member, access)).collect();
    Ok(json!({"apiVersion": GATEWAY_MEMBER.api_version(), "kind": "MemberList", "metadata": {}, "items": items}))
}

fn object(member: &Member, access: &Access) -> Value {
    let mut metadata = json!({"name": member.name, "labels": member.labels});
    if let Some(namespace) = access.namespace() {
        metadata["namespace"] = namespace.into();
    }
    json!({"apiVersion": GATEWAY_MEMBER.api_version(), "kind": GATEWAY_MEMBER.kind, "metadata": metadata})
}
