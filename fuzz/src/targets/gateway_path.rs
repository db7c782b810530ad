//! The gateway's verdict on a request, held against what an API server would make of the path that it is then sent.

use http::{Method, Uri};
use pennant_api::gateway::Level;
use pennant_gateway::fuzzing::judge;
use percent_encoding::percent_decode_str;

pub const SEEDS: &[&str] = &[
    "GET /api/v1/namespaces/shop/pods/web/log",
    "GET /api/v1/namespaces/secrets/%70ods/proxy/",
    "GET /api/v1/namespaces/kube-system/configmaps/watch",
    "GET /apis/apps/v1/namespaces/pennant-agent/deployments/a:b/scale",
    "GET /openapi/v3/apis/apps/v1",
    "POST /api/v1/namespaces/shop/pods/web/exec",
    "GET /api/v1/namespaces/kube/pods/attach/portforward",
    "PATCH /api/v1/namespaces/pennant/pods/web/ephemeralcontainers",
    "DELETE /api/v1/namespaces/shop/pods/x%2E",
    "POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
];

pub fn check(input: &[u8]) -> bool {
    let Some((method, path)) = str::from_utf8(input).ok().and_then(|text| text.split_once(' ')) else { return false };
    let Ok(method) = method.parse::<Method>() else { return false };
    let Some((level, namespace, sent)) = judge(&method, path) else { return false };
    assert_eq!(sent.parse::<Uri>().unwrap().path(), sent);
    // Escaping can take it past the limit on length.
    if sent.len() < 2048 {
        assert_eq!(judge(&method, &sent), Some((level, namespace.clone(), sent.clone())), "the agent judges otherwise");
    }
    let decoded = percent_decode_str(&sent).decode_utf8().unwrap();
    assert!(!decoded.contains('%'), "a second decoding would change it");
    let parts: Vec<_> = decoded[1..].split('/').collect();
    assert!(!parts.iter().any(|part| ["", ".", ".."].contains(part)), "cleaning would change it");

    let Some(request) = Attributes::of(&parts) else {
        assert!(method == Method::GET && level == Level::Read && namespace.is_none());
        assert!(["version", "api", "apis", "openapi"].contains(&parts[0]));
        return true;
    };
    assert!(namespace.is_none() || namespace.as_deref() == request.namespace);
    assert!(!(request.group.is_empty() && request.resource.eq_ignore_ascii_case("secrets")));
    let is_pod = request.group.is_empty() && request.resource == "pods" && request.name.is_some();
    let needs = match (method.as_str(), request.subresource) {
        ("GET", None | Some("status" | "scale")) => Level::Read,
        ("GET", Some("log")) if is_pod => Level::Read,
        ("POST", None) if request.group == "authorization.k8s.io" && request.resource.starts_with("self") => {
            Level::Read
        }
        ("GET" | "POST", Some("exec" | "attach" | "portforward")) if is_pod => Level::Debug,
        ("PATCH", Some("ephemeralcontainers")) | ("DELETE", None) if is_pod => Level::Debug,
        _ => panic!("no level allows it"),
    };
    assert_eq!(level, needs);
    if level == Level::Debug {
        assert!(namespace.is_some_and(|name| !name.starts_with("kube-") && !name.starts_with("pennant-")));
    }
    true
}

/// What an API server's authorizer is asked about.
struct Attributes<'a> {
    group: &'a str,
    namespace: Option<&'a str>,
    resource: &'a str,
    name: Option<&'a str>,
    subresource: Option<&'a str>,
}

impl<'a> Attributes<'a> {
    /// `None` if the path is no resource's.
    fn of(parts: &[&'a str]) -> Option<Self> {
        let (group, mut rest) = match parts {
            ["api", _, rest @ ..] => ("", rest),
            ["apis", group, _, rest @ ..] => (*group, rest),
            _ => return None,
        };
        assert!(!["watch", "proxy"].contains(rest.first()?), "that is a verb");
        let namespace = if rest[0] == "namespaces" { rest.get(1).copied() } else { None };
        if namespace.is_some() && rest.len() > 2 {
            rest = &rest[2..];
        }
        Some(Self {
            group,
            namespace,
            resource: rest[0],
            name: rest.get(1).copied(),
            subresource: rest.get(2).copied(),
        })
    }
}
