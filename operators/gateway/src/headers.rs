//! The few headers that pass between a client and a member. Credentials, impersonation and cookies are not among them.

use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use pennant_runtime::cluster::JSON;

use crate::{answer::Refusal, judge::Action};

const TO_MEMBER: [&str; 7] = [
    "accept",
    "content-type",
    "if-none-match",
    "sec-websocket-extensions",
    "sec-websocket-key",
    "sec-websocket-version",
    "x-stream-protocol-version",
];
const TO_CLIENT: [&str; 8] = [
    "etag",
    "retry-after",
    "sec-websocket-accept",
    "sec-websocket-extensions",
    "sec-websocket-protocol",
    "warning",
    "x-accepted-stream-protocol-versions",
    "x-stream-protocol-version",
];
/// A browser cannot set `Authorization` on a WebSocket, so Kubernetes takes a token as a subprotocol.
const TOKEN_PROTOCOL: &str = "base64url.bearer.authorization.k8s.io.";
const TEXT: &str = "text/plain";
/// A member's answer comes from the hub's address, so it must be nothing that a browser would run.
const CONTENT_TYPES: [&str; 4] = [
    JSON,
    TEXT,
    "application/com.github.proto-openapi.spec.v2.v1.0+protobuf",
    "application/com.github.proto-openapi.spec.v3.v1.0+protobuf",
];

pub fn to_member(given: &HeaderMap, action: Action) -> HeaderMap {
    let mut headers = only(given, &TO_MEMBER);
    let protocols = entries(given, header::SEC_WEBSOCKET_PROTOCOL).filter(|name| !name.starts_with(TOKEN_PROTOCOL));
    set_list(&mut headers, header::SEC_WEBSOCKET_PROTOCOL, protocols);
    if action.returns_objects() {
        // Parameters ask for a Table, for metadata or for aggregated discovery.
        let accepted = entries(given, header::ACCEPT).filter(|entry| media_type(entry) == JSON && *entry != JSON);
        set_list(&mut headers, header::ACCEPT, accepted.chain([JSON]));
    }
    if action == Action::AddContainer {
        // The error for a merge patch quotes the whole pod, with its hidden annotations.
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/strategic-merge-patch+json"));
    }
    headers
}

/// Refuses an answer that would send the client elsewhere, or have it doubt its login on the hub.
pub fn to_client(code: StatusCode, given: &HeaderMap) -> Result<HeaderMap, Refusal> {
    if code.is_redirection() && code != StatusCode::NOT_MODIFIED {
        return Err(Refusal::bad_gateway("the member answered with a redirect, which the gateway does not pass on"));
    }
    if code == StatusCode::UNAUTHORIZED {
        return Err(Refusal::bad_gateway("the member does not accept its agent's credential; restart the agent's pod"));
    }
    let mut headers = only(given, &TO_CLIENT);
    if let Some(content_type) = given.get(header::CONTENT_TYPE) {
        let is_known = content_type.to_str().is_ok_and(|text| {
            // After a comma, a browser would read another type.
            CONTENT_TYPES.contains(&media_type(text)) && !text.contains(',')
        });
        let fallback = HeaderValue::from_static("application/octet-stream");
        headers.insert(header::CONTENT_TYPE, if is_known { content_type.clone() } else { fallback });
    }
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    Ok(headers)
}

pub fn is_json(headers: &HeaderMap) -> bool {
    entries(headers, header::CONTENT_TYPE).next().map(media_type) == Some(JSON)
}

pub fn set_upgrade(headers: &mut HeaderMap, protocol: &'static str) {
    headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(header::UPGRADE, HeaderValue::from_static(protocol));
}

/// The parts between commas, of all headers of this name.
pub fn entries(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    let values = headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split(',')).map(str::trim).filter(|entry| !entry.is_empty())
}

pub fn set_list<'a>(headers: &mut HeaderMap, name: HeaderName, entries: impl Iterator<Item = &'a str>) {
    let list = entries.collect::<Vec<_>>().join(",");
    if let Some(value) = HeaderValue::from_str(&list).ok().filter(|value| !value.is_empty()) {
        headers.insert(name, value);
    }
}

fn media_type(entry: &str) -> &str {
    entry.split(';').next().unwrap_or_default().trim()
}

fn only(given: &HeaderMap, names: &[&str]) -> HeaderMap {
    let passed = given.iter().filter(|(name, _)| names.contains(&name.as_str()));
    passed.map(|(name, value)| (name.clone(), value.clone())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn map(pairs: &[(&str, &str)]) -> HeaderMap {
        pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }

    #[test]
    fn objects_are_asked_for_as_json_whatever_the_client_prefers() {
        let accept = |given| to_member(&map(&[("accept", given)]), Action::Objects)[header::ACCEPT].clone();
        assert_eq!(accept("application/vnd.kubernetes.protobuf, */*"), JSON);
        assert_eq!(accept("application/yaml,application/json;as=Table"), "application/json;as=Table,application/json");
    }

    #[test]
    fn a_token_among_the_subprotocols_stays_on_the_hub() {
        let given = map(&[("sec-websocket-protocol", &format!("{TOKEN_PROTOCOL}c2VjcmV0, v5.channel.k8s.io"))]);
        assert_eq!(to_member(&given, Action::Exec), map(&[("sec-websocket-protocol", "v5.channel.k8s.io")]));
    }

    #[test]
    fn a_member_cannot_serve_a_page() {
        for content_type in ["text/html", "image/svg+xml", "text/plain;a=b, text/html"] {
            let passed = to_client(StatusCode::OK, &map(&[("content-type", content_type)])).unwrap();
            assert_eq!(passed[header::CONTENT_TYPE], "application/octet-stream");
        }
    }
}
