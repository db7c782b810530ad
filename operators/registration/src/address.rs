//! Parses addresses as people type them into one spelling, or refuses them with the corrected form.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
};

/// The address of an API server. It is always `https`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// A name in lower case, or an IP address without brackets.
    host: String,
    port: Option<u16>,
    /// Empty, or starting with a slash and not ending in one.
    path: String,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BadAddress(String);

const EXAMPLE: &str = "https://hub.example.com:6443";

impl Address {
    pub(crate) fn host(&self) -> &str {
        &self.host
    }

    pub(crate) fn ip(&self) -> Option<IpAddr> {
        self.host.parse().ok()
    }

    /// Whether this names the Service `default/kubernetes`, which leads every cluster to itself.
    pub(crate) fn is_service_name(&self) -> bool {
        let host = self.host.trim_end_matches('.');
        matches!(host, "kubernetes" | "kubernetes.default" | "kubernetes.default.svc")
            || host.starts_with("kubernetes.default.svc.")
    }
}

impl std::str::FromStr for Address {
    type Err = BadAddress;

    fn from_str(text: &str) -> Result<Self, BadAddress> {
        let text = text.trim();
        if text.contains('@') {
            // What precedes the sign may be a password, so the text is not repeated.
            return Err(BadAddress(format!("an address may not hold a user or a password: write it like {EXAMPLE}")));
        }
        let refuse = |why: &str| BadAddress(format!("{text:?} {why}"));
        let (schemes, rest) = split_schemes(text);
        let address = parse_bare(rest).map_err(|why| refuse(&format!("{why}: write it like {EXAMPLE}")))?;
        match schemes.as_slice() {
            [] => Ok(address),
            [only] if only.eq_ignore_ascii_case("https://") => Ok(address),
            [only] if only.ends_with("://") => Err(refuse(&format!("does not use https: write {address}"))),
            [_] => Err(refuse(&format!("has a broken scheme: write {address}"))),
            _ => Err(refuse(&format!("repeats the scheme: write {address}"))),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host.contains(':') {
            write!(f, "https://[{}]", self.host)?;
        } else {
            write!(f, "https://{}", self.host)?;
        }
        if let Some(port) = self.port {
            write!(f, ":{port}")?;
        }
        f.write_str(&self.path)
    }
}

/// Takes off every leading scheme, mangled ones such as `https/` and `https:/` included.
fn split_schemes(mut text: &str) -> (Vec<&str>, &str) {
    let mut schemes = Vec::new();
    loop {
        let after_word = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
        let word = &text[..text.len() - after_word.len()];
        let is_http = word.eq_ignore_ascii_case("http") || word.eq_ignore_ascii_case("https");
        let rest = match after_word.strip_prefix("://") {
            Some(rest) if !is_http => rest,
            _ if is_http && after_word.starts_with([':', '/']) => after_word.trim_start_matches([':', '/']),
            _ => return (schemes, text),
        };
        schemes.push(&text[..text.len() - rest.len()]);
        text = rest;
    }
}

fn parse_bare(text: &str) -> Result<Address, &'static str> {
    if text.contains(['?', '#']) {
        return Err("has a query or a fragment");
    }
    let (authority, path) = text.split_at(text.find('/').unwrap_or(text.len()));
    let (host, port) = parse_authority(authority)?;
    let path = path.trim_end_matches('/');
    if !path.split('/').skip(1).all(is_path_segment) {
        return Err("has a path that a URL cannot hold");
    }
    Ok(Address { host, port, path: path.to_owned() })
}

fn parse_authority(authority: &str) -> Result<(String, Option<u16>), &'static str> {
    let (host, port) = if let Some(inner) = authority.strip_prefix('[') {
        let (ip, port) = inner.split_once(']').ok_or("has an unclosed bracket")?;
        (ip.parse::<Ipv6Addr>().map_err(|_| "has no IPv6 address in its brackets")?.to_string(), port)
    } else if authority.matches(':').count() > 1 {
        return Err("has too many colons; an IPv6 address goes in brackets, as in [fd00::1]:6443");
    } else {
        let (host, port) = authority.split_at(authority.find(':').unwrap_or(authority.len()));
        if !is_host(host) {
            return Err("has no valid host name");
        }
        (host.to_ascii_lowercase(), port)
    };
    if host.parse::<IpAddr>().is_ok_and(|ip| ip.is_unspecified()) {
        return Err("is an address to listen on, not to connect to");
    }
    if port.is_empty() {
        return Ok((host, None));
    }
    let digits = port.strip_prefix(':').filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()));
    let port = digits.and_then(|digits| digits.parse().ok()).filter(|port| *port != 0);
    Ok((host, Some(port.ok_or("has no port between 1 and 65535")?)))
}

/// Whether `host` is an IPv4 address or a DNS name.
pub(crate) fn is_host(host: &str) -> bool {
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && !label.starts_with('-')
            && !label.ends_with('-')
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    let name = host.strip_suffix('.').unwrap_or(host);
    // A name that ends in a number is a mistyped IP address.
    let ends_in_word = name.rsplit('.').next().is_some_and(|last| !last.bytes().all(|byte| byte.is_ascii_digit()));
    host.parse::<Ipv4Addr>().is_ok() || (name.len() <= 253 && ends_in_word && name.split('.').all(is_label))
}

fn is_path_segment(segment: &str) -> bool {
    let escapes_are_whole = segment
        .split('%')
        .skip(1)
        .all(|rest| rest.get(..2).is_some_and(|code| code.bytes().all(|byte| byte.is_ascii_hexdigit())));
    !matches!(segment, "" | "." | "..") && escapes_are_whole && segment.bytes().all(is_url_byte)
}

fn is_url_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-._~!$&'()*+,;=:%".contains(&byte)
}

/// Reads the URL of a proxy. It may hold a password, so no error repeats it.
pub(crate) fn parse_proxy(text: &str) -> Result<String, BadAddress> {
    let refuse = |why: &str| BadAddress(format!("the URL {why}: write it like http://proxy.example.com:3128"));
    let (scheme, rest) = text.trim().split_once("://").ok_or_else(|| refuse("has no scheme"))?;
    let scheme = scheme.to_ascii_lowercase();
    let default_port = match scheme.as_str() {
        "http" => 80,
        "https" => 443,
        "socks5" => 1080,
        _ => return Err(refuse("has a scheme other than http, https and socks5")),
    };
    let (login, authority) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
    // kubectl would use such a login, and the agent's client would silently leave it out.
    if scheme == "socks5" && !login.is_empty() {
        return Err(refuse("has a login, which works only with an http or https proxy"));
    }
    let is_encoded = login.strip_suffix('@').unwrap_or(login).bytes().all(is_url_byte);
    // The HTTP library takes no more colons than an IPv6 address has.
    if !is_encoded || format!("http://{login}host").parse::<http::Uri>().is_err() {
        return Err(refuse("has a user or a password that needs percent-encoding"));
    }
    let (host, port) = parse_authority(authority.trim_end_matches('/')).map_err(refuse)?;
    let host = if host.contains(':') { format!("[{host}]") } else { host };
    Ok(format!("{scheme}://{login}{host}:{}", port.unwrap_or(default_port)))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn read(text: &str) -> Result<String, String> {
        text.parse::<Address>().map(|address| address.to_string()).map_err(|error| error.to_string())
    }

    #[test]
    fn every_spelling_gives_one_form() {
        for (text, form) in [
            ("hub:6443", "https://hub:6443"),
            ("hub.example.com", "https://hub.example.com"),
            ("https://hub:6443/", "https://hub:6443"),
            (" HTTPS://Hub.Example.com:6443\n", "https://hub.example.com:6443"),
            ("[::1]:6443", "https://[::1]:6443"),
            ("https://[FD00:0::1]", "https://[fd00::1]"),
            ("10.0.0.1:443/k8s/Clusters/c-1/", "https://10.0.0.1:443/k8s/Clusters/c-1"),
            ("https-lb.example.com/https", "https://https-lb.example.com/https"),
        ] {
            assert_eq!(read(text).as_deref(), Ok(form), "{text}");
        }
    }

    #[test]
    fn a_wrong_scheme_is_refused_with_the_corrected_form() {
        for text in [
            "http://hub:6443",
            "https://https/hub:6443",
            "https://https://hub:6443",
            "https://http://HUB:6443/",
            "https//hub:6443",
            "https:/hub:6443",
            "tcp://hub:6443",
        ] {
            assert!(read(text).unwrap_err().ends_with(": write https://hub:6443"), "{text}: {:?}", read(text));
        }
    }

    #[test]
    fn anything_else_is_refused_with_its_cause() {
        for (text, cause) in [
            ("", "host name"),
            ("https://", "host name"),
            ("my hub", "host name"),
            ("10.0.0.256", "host name"),
            ("hüb", "host name"),
            ("hub:", "port"),
            ("hub:0", "port"),
            ("hub:+1", "port"),
            ("hub:65536", "port"),
            ("fd00::1", "brackets"),
            ("[fd00::1", "bracket"),
            ("0.0.0.0:6443", "listen"),
            ("hub/a?b", "query"),
            ("hub/a/../b", "path"),
            ("hub/%zz", "path"),
        ] {
            assert!(read(text).unwrap_err().contains(cause), "{text}: {:?}", read(text));
        }
    }

    #[test]
    fn no_error_repeats_a_password() {
        assert!(!read("https://me:hunter2@hub").unwrap_err().contains("hunter2"));
        assert!(!parse_proxy("ftp://me:hunter2@proxy").unwrap_err().to_string().contains("hunter2"));
    }

    #[test]
    fn a_proxy_gets_its_port() {
        assert_eq!(parse_proxy(" HTTP://me:p%40@Proxy/ ").as_deref(), Ok("http://me:p%40@proxy:80"));
        assert_eq!(parse_proxy("socks5://[::1]").as_deref(), Ok("socks5://[::1]:1080"));
        assert!(parse_proxy("proxy:3128").is_err());
        assert!(parse_proxy("http://me:::::::::@proxy").unwrap_err().to_string().contains("percent-encoding"));
    }

    const PIECES: &str = r"( |https|HTTP|://|:|/|\.|\[|\]|::1|@|%|%2f|-|a|Hub|6443|0|10\.0\.0\.1|é|\?){0,9}";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 4000, ..Default::default() })]

        #[test]
        fn what_is_accepted_is_a_url_that_reads_as_itself(text in prop_oneof![PIECES, r"\PC{0,12}"]) {
            if let Ok(form) = read(&text) {
                prop_assert!(form.parse::<http::Uri>().is_ok(), "{}", form);
                prop_assert_eq!(read(&form), Ok(form));
            }
            if let Ok(form) = parse_proxy(&format!("http://{text}")) {
                prop_assert!(form.parse::<http::Uri>().is_ok(), "{}", form);
            }
        }

        #[test]
        fn a_corrected_form_is_accepted(text in PIECES) {
            if let Some((_, form)) = read(&text).err().as_deref().and_then(|error| error.rsplit_once(": write https")) {
                prop_assert!(read(&format!("https{form}")).is_ok(), "{}", form);
            }
        }
    }
}
