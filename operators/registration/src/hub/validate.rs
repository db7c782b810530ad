//! Finds the mistakes in a registration's spec that its schema cannot.

use std::{fmt::Display, net::IpAddr};

use pennant_api::{
    registration::{AgentSpec, HubAccess, Toleration},
    selector,
};

use crate::{
    address::{self, Address},
    authority::Authority,
};

/// `spec.hub`, parsed.
pub struct CheckedHubAccess {
    pub server: Option<Address>,
    pub authority: Option<Authority>,
    pub tls_server_name: Option<String>,
    pub proxy_url: Option<String>,
}

pub fn check_hub_access(access: &HubAccess) -> Result<CheckedHubAccess, String> {
    Ok(CheckedHubAccess {
        server: hub_field("server", &access.server, str::parse)?,
        authority: hub_field("caBundle", &access.ca_bundle, Authority::parse)?,
        tls_server_name: hub_field("tlsServerName", &access.tls_server_name, parse_server_name)?,
        proxy_url: hub_field("proxyURL", &access.proxy_url, address::parse_proxy)?,
    })
}

/// An empty field counts as absent, which is what a template leaves behind.
fn hub_field<T, E: Display>(
    name: &str,
    text: &Option<String>,
    parse: fn(&str) -> Result<T, E>,
) -> Result<Option<T>, String> {
    let text = text.as_deref().map(str::trim).filter(|text| !text.is_empty());
    text.map(parse).transpose().map_err(|error| format!("spec.hub.{name}: {error}"))
}

fn parse_server_name(name: &str) -> Result<String, String> {
    if !address::is_host(name) && name.parse::<IpAddr>().is_err() {
        return Err(format!("{name:?} is not a host name: write it with no scheme and no port"));
    }
    Ok(name.to_owned())
}

/// A member would refuse these only when agent.yaml is half applied.
pub fn check_agent(agent: &AgentSpec) -> Result<(), String> {
    for (key, value) in &agent.node_selector {
        selector::check_label(key, value).map_err(|error| format!("spec.agent.nodeSelector: {error}"))?;
    }
    for toleration in &agent.tolerations {
        check_toleration(toleration).map_err(|problem| format!("spec.agent.tolerations: {problem}"))?;
    }
    Ok(())
}

fn check_toleration(toleration: &Toleration) -> Result<(), String> {
    let key = toleration.key.as_deref().unwrap_or_default();
    let value = toleration.value.as_deref().unwrap_or_default();
    let is_exists = toleration.operator.as_deref() == Some("Exists");
    if is_exists && !value.is_empty() {
        return Err("the operator Exists takes no value".into());
    }
    if !is_exists && key.is_empty() {
        return Err("a toleration without a key needs the operator Exists".into());
    }
    if toleration.toleration_seconds.is_some() && toleration.effect.as_deref() != Some("NoExecute") {
        return Err("tolerationSeconds needs the effect NoExecute".into());
    }
    if key.is_empty() {
        return Ok(());
    }
    selector::check_label(key, value).map_err(|error| error.to_string())
}
