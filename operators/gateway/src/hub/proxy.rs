//! Takes one request of a user for a member: judges it, checks the user's rights, and sends it down the tunnel.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full};
use hyper::{body::Incoming, ext::Protocol};
use pennant_api::{Reason, gateway::Level};
use pennant_runtime::{Key, Subject, kinds};

use super::{
    access::Access,
    context::Context,
    fleet::Member,
    reviews::{self, Asker},
    tunnels::Tunnel,
};
use crate::{
    answer::{self, Body, Error, Refusal},
    headers,
    judge::{Action, Judged},
    tunnel::{self, Upgrade},
};

/// As long as an API server gives itself for a request.
const DEADLINE: Duration = Duration::from_secs(60);
/// How long a new replica waits for an agent that has tunnels to the others.
const ARRIVAL: Duration = Duration::from_secs(10);
const LARGEST_REVIEW: usize = 512 << 10;

pub async fn proxy(
    context: &Context,
    access: &Access,
    member: &str,
    judged: &Judged,
    mut request: Request<Incoming>,
) -> Result<Response<Body>, Refusal> {
    let action = judged.action;
    // Before anything is said about the member, even that it exists.
    access.check_role(action.level())?;
    let member = context.fleet.member(member)?;
    access.check(judged, &member.name, &member.labels)?;
    let place = context.limits.take(&access.user, &member.name)?;
    let tunnel = tunnel_of(context, &member).await?;
    let level = member.capped(tunnel.level);
    if action.level() > level {
        return Err(too_low(&member, level, action.level()));
    }

    let protocol = request.headers().get(header::UPGRADE);
    let upgrade = protocol.map(|protocol| Upgrade::parse(protocol.as_bytes())).transpose()?;
    tunnel::check_upgrade(action, upgrade)?;
    let from_client = hyper::upgrade::on(&mut request);
    let onward = onward(judged, upgrade, request).await?;
    // Before it is sent, since a client that hangs up may never see the answer.
    record_session(context, &access.user, &member, judged);
    let mut response = send(&tunnel, &member.name, onward).await?;

    let code = response.status();
    let mut passed_headers = headers::to_client(code, response.headers())?;
    let mut passed = match upgrade {
        Some(upgrade) if code == StatusCode::OK => {
            let session = tunnel::splice(from_client, hyper::upgrade::on(&mut response));
            tokio::spawn(async move {
                session.await;
                drop(place);
            });
            headers::set_upgrade(&mut passed_headers, upgrade.name());
            answer::empty(StatusCode::SWITCHING_PROTOCOLS)
        }
        _ if code.is_success() && matches!(action, Action::AccessReview | Action::RulesReview) => {
            let asker = Asker { access, member: &member.name, labels: &member.labels, member_level: level };
            let review = tunnel::whole_body(response.into_body(), LARGEST_REVIEW).await.unwrap_or_default();
            answer::json(code, &reviews::corrected(action, &review, &asker)?)
        }
        _ => response.map(|body| {
            let holding_place = move |error| {
                let _place = &place;
                Error::from(error)
            };
            body.map_err(holding_place).boxed_unsync()
        }),
    };
    *passed.headers_mut() = passed_headers;
    Ok(passed)
}

async fn tunnel_of(context: &Context, member: &Member) -> Result<Arc<Tunnel>, Refusal> {
    let name = &member.name;
    let is_expected = member.tunnel.as_ref().is_some_and(|condition| condition.is_true());
    let patience = if is_expected && context.replicas.is_new() { ARRIVAL } else { Duration::ZERO };
    if let Some(tunnel) = context.tunnels.wait_for(name, patience).await {
        return Ok(tunnel);
    }
    Err(match (&member.tunnel, member.asked) {
        (_, Some(Level::None)) | (None, None) => too_low(member, Level::None, Level::Read),
        (Some(condition), _) if !condition.is_true() => {
            Refusal::unavailable(format!("the member {name} has no tunnel to the gateway: {}", condition.message))
        }
        _ => Refusal::unavailable(format!(
            "the member {name} is offline: its tunnel to the gateway is down, and its agent opens another as soon as \
             it can; if this lasts, see `pennant status {name}`"
        )),
    })
}

fn too_low(member: &Member, level: Level, needed: Level) -> Refusal {
    let name = &member.name;
    let fix = match (member.asked, &member.tunnel) {
        (Some(asked), Some(condition)) if asked >= needed => condition.message.clone(),
        (None, Some(_)) => format!("set the value gateway of its agent's chart to {needed}"),
        _ => format!("set spec.agent.gateway to {needed} in its ClusterRegistration"),
    };
    Refusal::forbidden(format!("the member {name} has the gateway's level {level}, and this needs {needed}; {fix}"))
}

async fn onward(
    judged: &Judged,
    upgrade: Option<Upgrade>,
    request: Request<Incoming>,
) -> Result<Request<Full<Bytes>>, Refusal> {
    let (head, body) = request.into_parts();
    let target = tunnel::target(judged, head.uri.query());
    let passed_headers = headers::to_member(&head.headers, judged.action);
    tunnel::check_head(&target, &passed_headers)?;
    let onward = Request::builder().uri(format!("https://member{target}"));
    let onward = match upgrade {
        Some(upgrade) => onward.method(Method::CONNECT).extension(Protocol::from_static(upgrade.name())),
        None => onward.method(head.method),
    };
    let onward = onward.body(Full::new(tunnel::request_body(judged.action, body).await?));
    let mut onward = onward.map_err(|error| Refusal::bad_request(error.to_string()))?;
    *onward.headers_mut() = passed_headers;
    Ok(onward)
}

async fn send(tunnel: &Tunnel, member: &str, request: Request<Full<Bytes>>) -> Result<Response<Incoming>, Refusal> {
    match tokio::time::timeout(DEADLINE, tunnel.sender.clone().send_request(request)).await {
        Ok(Ok(response)) => Ok(response),
        Ok(Err(_)) => {
            Err(Refusal::unavailable(format!("the tunnel of the member {member} broke before it answered; try again")))
        }
        Err(_) => Err(Refusal::new(
            StatusCode::GATEWAY_TIMEOUT,
            format!("the member {member} has not begun to answer within {} s; try again", DEADLINE.as_secs()),
        )),
    }
}

fn record_session(context: &Context, user: &str, member: &Member, judged: &Judged) {
    let what = match judged.action {
        Action::Exec => "exec in",
        Action::Attach => "attach to",
        Action::PortForward => "port-forward to",
        Action::AddContainer => "add a container to",
        Action::DeletePod => "delete",
        _ => return,
    };
    let pod = Key::new(judged.namespace.clone().unwrap_or_default(), judged.name.clone().unwrap_or_default());
    let registration = Subject { kind: &kinds::REGISTRATION, key: &Key::new("", &member.name), uid: &member.uid };
    registration.normal(&context.hub, Reason::DebugSession, &format!("{user} asked to {what} the pod {pod}"));
}
