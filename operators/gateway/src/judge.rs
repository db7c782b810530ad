//! Says what a request to a member would do, from its method and its cleaned path. What is not listed here is refused.

use http::Method;
use pennant_api::gateway::Level;

use crate::{answer::Refusal, path};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Discovery,
    OpenApi,
    /// Get, list or watch.
    Objects,
    Logs,
    AccessReview,
    RulesReview,
    Exec,
    Attach,
    PortForward,
    AddContainer,
    DeletePod,
}

impl Action {
    pub fn level(self) -> Level {
        match self {
            Self::Discovery | Self::OpenApi | Self::Objects | Self::Logs | Self::AccessReview | Self::RulesReview => {
                Level::Read
            }
            Self::Exec | Self::Attach | Self::PortForward | Self::AddContainer | Self::DeletePod => Level::Debug,
        }
    }

    /// Whether the connection may be upgraded, after which nothing on it can be read or removed.
    pub fn is_session(self) -> bool {
        matches!(self, Self::Exec | Self::Attach | Self::PortForward)
    }

    /// Whether the answer may hold objects, and so must be JSON.
    pub fn returns_objects(self) -> bool {
        !self.is_session() && !matches!(self, Self::OpenApi | Self::Logs)
    }

    /// Whether it is about the cluster's contents, and not about its API or the user.
    pub fn has_target(self) -> bool {
        !matches!(self, Self::Discovery | Self::OpenApi | Self::AccessReview | Self::RulesReview)
    }
}

/// A request that some level allows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Judged {
    pub action: Action,
    /// `None` for all namespaces, and for what has none.
    pub namespace: Option<String>,
    pub name: Option<String>,
    /// On the member's API server.
    pub path: String,
}

pub fn judge(method: &Method, segments: &[&str]) -> Result<Judged, Refusal> {
    let path = path::join(segments);
    let untargeted = |action| Judged { action, namespace: None, name: None, path: path.clone() };
    match (method.as_str(), segments) {
        ("GET", ["version" | "api" | "apis"] | ["api" | "apis", _] | ["apis", _, _]) => {
            Ok(untargeted(Action::Discovery))
        }
        ("GET", ["openapi", "v2"] | ["openapi", "v3", ..]) => Ok(untargeted(Action::OpenApi)),
        ("POST", ["apis", "authorization.k8s.io", "v1", "selfsubjectaccessreviews"]) => {
            Ok(untargeted(Action::AccessReview))
        }
        ("POST", ["apis", "authorization.k8s.io", "v1", "selfsubjectrulesreviews"]) => {
            Ok(untargeted(Action::RulesReview))
        }
        (_, ["api", _, rest @ ..]) => judge_resource(method, true, rest, path),
        (_, ["apis", _, _, rest @ ..]) => judge_resource(method, false, rest, path),
        _ => Err(unlisted(method, &path)),
    }
}

fn judge_resource(method: &Method, is_core: bool, segments: &[&str], path: String) -> Result<Judged, Refusal> {
    let (namespace, rest) = match segments {
        // RBAC too counts a Namespace as lying within itself.
        ["namespaces", namespace] if is_core => (Some(*namespace), segments),
        ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (Some(*namespace), rest),
        _ => (None, segments),
    };
    let is_pod = is_core && namespace.is_some();
    let action = match (method.as_str(), rest) {
        _ if !rest.first().into_iter().chain(&namespace).all(|word| is_plain(word)) => None,
        // The old way to name a verb, after which the path begins anew.
        (_, ["watch" | "proxy", ..]) => None,
        (_, ["secrets", ..]) if is_core => {
            return Err(Refusal::forbidden("the gateway never shows Secrets; use the member's own kubeconfig"));
        }
        ("GET", [_] | [_, _] | [_, _, "status" | "scale"]) => Some(Action::Objects),
        ("GET", ["pods", _, "log"]) if is_pod => Some(Action::Logs),
        ("GET" | "POST", ["pods", _, "exec"]) if is_pod => Some(Action::Exec),
        ("GET" | "POST", ["pods", _, "attach"]) if is_pod => Some(Action::Attach),
        ("GET" | "POST", ["pods", _, "portforward"]) if is_pod => Some(Action::PortForward),
        ("PATCH", ["pods", _, "ephemeralcontainers"]) if is_pod => Some(Action::AddContainer),
        ("DELETE", ["pods", _]) if is_pod => Some(Action::DeletePod),
        _ => None,
    };
    let action = action.ok_or_else(|| unlisted(method, &path))?;
    if let Some(namespace) = namespace
        && action.level() == Level::Debug
        && is_reserved(namespace)
    {
        return Err(Refusal::forbidden(format!(
            "the gateway never enters or deletes pods in kube-* or pennant-*, so not in {namespace}; \
             use the member's own kubeconfig"
        )));
    }
    let name = rest.get(1).map(|name| name.to_string());
    Ok(Judged { action, namespace: namespace.map(str::to_owned), name, path })
}

/// Whether the pods of a namespace hold the rights of the cluster or of its agent.
pub fn is_reserved(namespace: &str) -> bool {
    namespace.starts_with("kube-") || namespace.starts_with("pennant-")
}

/// As the name of every resource and namespace is. Another spelling would get past the comparisons above.
fn is_plain(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || matches!(byte, b'-' | b'.'))
}

fn unlisted(method: &Method, path: &str) -> Refusal {
    Refusal::forbidden(format!(
        "the gateway does not pass {method} {path}: it reads objects and logs and, at the level Debug, enters or \
         deletes a pod; make other changes with a placement, or with the member's own kubeconfig"
    ))
}

#[cfg(test)]
mod tests {
    use super::{Action::*, *};

    fn action(request: &str) -> Option<Action> {
        let (method, path) = request.split_once(' ').unwrap();
        let segments = path::segments(&path.replace("POD", "/api/v1/namespaces/shop/pods/web")).ok()?;
        judge(&method.parse().unwrap(), &path::borrowed(&segments)).ok().map(|judged| judged.action)
    }

    #[test]
    fn what_kubectl_asks_is_told_apart() {
        for (request, expected) in [
            ("GET /apis/apps/v1/", Discovery),
            ("GET /openapi/v3/apis/apps/v1", OpenApi),
            ("GET /api/v1/namespaces/secrets", Objects),
            ("GET /api/v1/namespaces/secrets/pods/exec", Objects),
            ("GET /apis/example.com/v1/secrets", Objects),
            ("GET /apis/apps/v1/namespaces/shop/deployments/web/scale", Objects),
            ("GET /api/v1/namespaces/kube-system/pods/dns/log", Logs),
            ("GET POD/exec", Exec),
            ("GET POD/%65xec/", Exec),
            ("POST POD/portforward", PortForward),
            ("PATCH POD/ephemeralcontainers", AddContainer),
            ("DELETE POD", DeletePod),
        ] {
            assert_eq!(action(request), Some(expected), "{request}");
        }
    }

    #[test]
    fn everything_else_is_refused() {
        for request in [
            "GET /",
            "GET /metrics",
            "GET /logs/syslog",
            "GET /api/v1/secrets",
            "GET /api/v1/Secrets",
            "GET /api/v1/namespaces/shop/secrets;x",
            "GET /api/v1/namespaces/shop/%73ecrets/a",
            "GET /api/v1/watch/secrets",
            "GET /api/v1/watch/namespaces/shop/secrets",
            "GET /api/v1/proxy/nodes",
            "GET /api/v1/nodes/a/proxy",
            "GET /api/v1/namespaces/shop/services/web/proxy/x",
            "GET POD/proxy",
            "GET POD/exec/x",
            "GET /apis/subresources.kubevirt.io/v1/namespaces/shop/virtualmachineinstances/a/console",
            "GET /apis/example.com/v1/namespaces/shop/pods/web/exec",
            "GET /api/v1/namespaces/kube-system/pods/dns/exec",
            "DELETE /api/v1/namespaces/pennant-agent/pods/agent",
            "DELETE /api/v1/namespaces/shop/pods",
            "DELETE /api/v1/namespaces/pods",
            "POST /api/v1/namespaces/shop/pods",
            "POST POD/eviction",
            "POST /api/v1/namespaces/shop/serviceaccounts/a/token",
            "PUT POD/ephemeralcontainers",
            "PATCH POD",
        ] {
            assert_eq!(action(request), None, "{request}");
        }
    }
}
