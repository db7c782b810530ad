//! The login and the certificate authority in a source's Secret.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::HeaderValue;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::Value;

use super::address::Address;

const DOCKER_CONFIG_KEYS: [&str; 3] = [".dockerconfigjson", "config.json", ".dockercfg"];
/// One registry, under the names that logins are saved for.
const DOCKER_HUB: [&str; 3] = ["docker.io", "index.docker.io", "registry-1.docker.io"];

/// The default is no login, and only the system's certificate authorities.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Credentials {
    /// `USER:PASSWORD`, each for a host or for any.
    logins: Vec<(Option<String>, Vec<u8>)>,
    pub(super) authorities: Vec<CertificateDer<'static>>,
}

impl Credentials {
    /// From the keys of a Secret. An error quotes none of its content.
    pub fn read(data: &BTreeMap<String, Vec<u8>>) -> Result<Self, String> {
        let docker_config = DOCKER_CONFIG_KEYS.into_iter().find_map(|key| Some((key, data.get(key)?)));
        let logins = match (data.get("username"), data.get("password"), docker_config) {
            (Some(user), Some(password), _) => vec![(None, [first_line(user), b":", first_line(password)].concat())],
            (_, _, Some((key, file))) => docker_logins(file).ok_or(format!("its {key} is not a Docker config"))?,
            (None, None, None) if data.contains_key("ca.crt") => Vec::new(),
            _ => return Err("it needs the keys username and password, or .dockerconfigjson, or ca.crt".into()),
        };
        let mut authorities = Vec::new();
        if let Some(file) = data.get("ca.crt").filter(|file| !file.is_empty()) {
            let parsed = CertificateDer::pem_slice_iter(file).collect::<Result<Vec<_>, _>>().ok();
            authorities = parsed.filter(|all| !all.is_empty()).ok_or("its ca.crt holds no certificate in PEM")?;
        }
        Ok(Self { logins, authorities })
    }

    /// The `Authorization` header for the source at this address.
    pub(super) fn login_for(&self, source: &Address) -> Option<HeaderValue> {
        let own = registry_name(source.authority());
        let (_, login) = self.logins.iter().find(|(host, _)| host.as_ref().is_none_or(|host| *host == own))?;
        let mut header = HeaderValue::try_from(format!("Basic {}", BASE64_STANDARD.encode(login))).ok()?;
        header.set_sensitive(true);
        Some(header)
    }
}

/// A value from `--from-file` or `echo` ends in a line break.
fn first_line(value: &[u8]) -> &[u8] {
    value.split(|byte| matches!(byte, b'\r' | b'\n')).next().unwrap_or_default()
}

fn docker_logins(file: &[u8]) -> Option<Vec<(Option<String>, Vec<u8>)>> {
    let config: Value = serde_json::from_slice(file).ok()?;
    let entries = config.get("auths").unwrap_or(&config).as_object()?;
    let login = |entry: &Value| match (entry["username"].as_str(), entry["password"].as_str()) {
        (Some(user), Some(password)) if !user.is_empty() => Some(format!("{user}:{password}").into_bytes()),
        _ => BASE64_STANDARD.decode(entry["auth"].as_str()?).ok().filter(|login| !login.is_empty()),
    };
    Some(entries.iter().filter_map(|(host, entry)| Some((Some(registry_name(host)), login(entry)?))).collect())
}

fn registry_name(address: &str) -> String {
    let address = address.split_once("://").map_or(address, |(_, rest)| rest);
    let host = address.split('/').next().unwrap_or_default().trim_end_matches(":443").to_ascii_lowercase();
    if DOCKER_HUB.contains(&host.as_str()) { DOCKER_HUB[0].into() } else { host }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(data: &[(&str, &str)]) -> Result<Credentials, String> {
        Credentials::read(&data.iter().map(|(key, value)| (key.to_string(), value.as_bytes().to_vec())).collect())
    }

    fn login(credentials: &Credentials, source: &str) -> Option<HeaderValue> {
        credentials.login_for(&Address::parse(source).unwrap())
    }

    #[test]
    fn a_docker_config_gives_only_the_login_of_the_sources_host() {
        let config = r#"{"auths": {"https://index.docker.io/v1/": {"auth": "YTpi"},
            "own.test:5000": {"username": "c", "password": "d"}}}"#;
        let credentials = read(&[(".dockerconfigjson", config)]).unwrap();
        assert_eq!(login(&credentials, "https://registry-1.docker.io/v2/").unwrap(), "Basic YTpi");
        assert_eq!(login(&credentials, "http://own.test:5000").unwrap(), "Basic Yzpk");
        assert_eq!(login(&credentials, "https://own.test"), None);
    }

    #[test]
    fn a_final_line_break_is_no_part_of_a_password() {
        let credentials = read(&[("username", "a\n"), ("password", "b\r\n")]).unwrap();
        assert_eq!(login(&credentials, "https://own.test").unwrap(), "Basic YTpi");
    }

    #[test]
    fn a_secret_that_is_of_no_use_is_not_quoted() {
        for key in ["password", ".dockerconfigjson", "ca.crt", "token"] {
            assert!(read(&[(key, "hunter2")]).is_err_and(|cause| !cause.contains("hunter2")), "{key}");
        }
    }
}
