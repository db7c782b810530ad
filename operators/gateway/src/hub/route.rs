//! Hands a request to the part of the API that its path names, and logs those for members.

use std::sync::{Arc, LazyLock};

use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use hyper::body::Incoming;
use pennant_api::{
    gateway::{GROUP, VERSION},
    metric,
};
use pennant_runtime::metrics::{self, Counter, Labelled};

use super::{accept, access::Access, context::Context, discovery, members, proxy, user::User};
use crate::{
    answer::{self, Body, Refusal},
    judge::{Action, judge},
    path,
};

static REQUESTS: LazyLock<Labelled<Counter>> =
    LazyLock::new(|| metrics::serve(&metric::GATEWAY_REQUESTS, Labelled::default()));

pub async fn route(context: &Arc<Context>, user: &User, request: Request<Incoming>) -> Result<Response<Body>, Refusal> {
    let segments = path::segments(request.uri().path()).inspect_err(|refusal| {
        tracing::info!(user = user.name, path = request.uri().path(), code = refusal.code.as_u16(), "request");
    })?;
    let segments = path::borrowed(&segments);
    let (namespace, rest) = match segments.as_slice() {
        ["apis", GROUP, VERSION, "namespaces", namespace, rest @ ..] => (Some(*namespace), rest),
        ["apis", GROUP, VERSION, rest @ ..] => (None, rest),
        _ => (None, [].as_slice()),
    };
    let found = |content| answer::json(StatusCode::OK, &content);
    match (request.method(), namespace, rest) {
        (_, _, ["members", member, "proxy", path @ ..]) => {
            let mut entry = LogEntry { user, member, method: request.method().clone(), path, code: None };
            let response = for_member(context, user, namespace, member, path, request).await;
            entry.code = Some(response.status());
            Ok(response)
        }
        (&Method::POST, Some(namespace), ["tunnels", member, "proxy"]) => {
            accept::accept(context, &user.name, namespace, member, request)
        }
        (&Method::GET, _, ["members"]) => {
            members::list(&context.fleet, &access(context, user, namespace, "").await?, request.uri().query())
                .map(found)
        }
        (&Method::GET, _, ["members", member]) => {
            members::get(&context.fleet, &access(context, user, namespace, member).await?, member).map(found)
        }
        _ => discovery::document(&segments).map(found).ok_or_else(|| {
            let message = format!("the gateway serves only /apis/{GROUP}/{VERSION}/members/NAME/proxy/…");
            Refusal::new(StatusCode::NOT_FOUND, message)
        }),
    }
}

async fn for_member(
    context: &Context,
    user: &User,
    namespace: Option<&str>,
    member: &str,
    path: &[&str],
    request: Request<Incoming>,
) -> Response<Body> {
    let judged = match judge(request.method(), path) {
        Ok(judged) => judged,
        Err(refusal) => return refusal.response(),
    };
    let answer = async {
        proxy::proxy(context, &access(context, user, namespace, member).await?, member, &judged, request).await
    };
    answer.await.unwrap_or_else(|refusal| {
        let mut response = refusal.response();
        // kubectl does not read the Status of a discovery that failed, but it prints a warning.
        if judged.action == Action::Discovery
            && let Ok(warning) = HeaderValue::try_from(format!("299 - {:?}", refusal.message))
        {
            response.headers_mut().insert(header::WARNING, warning);
        }
        response
    })
}

async fn access(context: &Context, user: &User, namespace: Option<&str>, member: &str) -> Result<Access, Refusal> {
    let _turn = context.limits.wait_for_review(&user.name).await;
    let role = user.level(&context.hub, namespace, member).await?;
    let through = namespace.map(|namespace| context.fleet.allowed_clusters(namespace)).transpose()?;
    Ok(Access { user: user.name.clone(), role, through })
}

/// Written when it is dropped, and so also for a client that hangs up. The query, with an exec's command, is left out.
struct LogEntry<'a> {
    user: &'a User,
    member: &'a str,
    method: Method,
    path: &'a [&'a str],
    code: Option<StatusCode>,
}

impl Drop for LogEntry<'_> {
    fn drop(&mut self) {
        let code = self.code.map(|code| code.as_u16());
        let path = path::join(self.path);
        tracing::info!(user = self.user.name, cluster = self.member, method = %self.method, path, code, "request");
        let classes = ["none", "1xx", "2xx", "3xx", "4xx", "5xx"];
        let class = classes.get(usize::from(code.unwrap_or_default() / 100)).unwrap_or(&"5xx");
        REQUESTS.get_or_create(&[("class", class)]).inc();
    }
}
