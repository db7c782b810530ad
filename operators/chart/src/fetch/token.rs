//! Answers a registry's demand for a login, with the password itself or with a token from the service that it names.

use http::{HeaderMap, HeaderValue, StatusCode, header};
use serde_json::Value;

use super::{body::Answer, client::Client, failure::Failure};

const MAX_ANSWER_BYTES: usize = 1 << 20;

/// The `Authorization` header to try after this refusal, if there is one.
pub(super) async fn authorize(client: &Client, refusal: &Answer, scope: &str) -> Result<Option<HeaderValue>, Failure> {
    let challenges = refusal.response.headers().get_all(header::WWW_AUTHENTICATE);
    let mut challenges = challenges.iter().filter_map(|challenge| challenge.to_str().ok()?.split_once(' '));
    let Some((_, parameters)) = challenges.find(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else {
        return Ok(client.login.clone());
    };
    let registry = refusal.from.authority();
    let invalid = |cause: &str| Failure::Invalid(format!("the token service of {registry} cannot be used: {cause}"));
    let realm = parameter(parameters, "realm").ok_or_else(|| invalid("the registry names none"))?;
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(parameter(parameters, "service").map(|service| ("service", service)))
        .append_pair("scope", parameter(parameters, "scope").unwrap_or(scope))
        .finish();
    let separator = if realm.contains('?') { '&' } else { '?' };
    let service = refusal.from.join(&format!("{realm}{separator}{query}")).map_err(|cause| invalid(&cause))?;
    if refusal.from.has_tls() && !service.has_tls() {
        return Err(invalid("it has no TLS, although the registry has"));
    }

    let answer = client.follow(&service, HeaderMap::new(), &service, client.login.as_ref()).await?;
    match answer.response.status() {
        StatusCode::OK => {}
        status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
            return Err(client.refused(&format!("the token service {service} answers {status}")));
        }
        status => return Err(Failure::Unreachable(format!("the token service {service} answers {status}"))),
    }
    let granted: Value = serde_json::from_slice(&answer.bytes(MAX_ANSWER_BYTES).await?).unwrap_or_default();
    let token = ["token", "access_token"].into_iter().find_map(|key| granted[key].as_str().filter(|it| !it.is_empty()));
    let header = token.and_then(|token| HeaderValue::try_from(format!("Bearer {token}")).ok());
    let mut header = header.ok_or_else(|| invalid("its answer has no token"))?;
    header.set_sensitive(true);
    Ok(Some(header))
}

/// One of `realm="https://…",scope="a:pull,push"`.
fn parameter<'a>(mut parameters: &'a str, wanted: &str) -> Option<&'a str> {
    loop {
        let (name, rest) = parameters.split_once('=')?;
        let (value, rest) = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => rest.split_once(',').unwrap_or((rest, "")),
        };
        if name.trim_matches([' ', ',']).eq_ignore_ascii_case(wanted) {
            return Some(value);
        }
        parameters = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_parameter_may_hold_commas_and_equals_signs() {
        let parameters = r#"scope="a:pull,service=x", Realm="https://a/?b=c",service=plain"#;
        let found = ["scope", "realm", "service", "error"].map(|name| parameter(parameters, name));
        assert_eq!(found, [Some("a:pull,service=x"), Some("https://a/?b=c"), Some("plain"), None]);
    }
}
