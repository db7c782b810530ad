//! Takes a tunnel from an agent, and keeps it for as long as that agent may have it.

use std::sync::Arc;

use http::{Method, Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::{
    body::Incoming,
    client::conn::http2,
    upgrade::{OnUpgrade, Upgraded},
};
use hyper_util::rt::TokioTimer;
use pennant_api::{gateway::Level, names::member_namespace};
use tokio::sync::{Notify, watch};

use super::{context::Context, tunnels::Tunnel};
use crate::{
    answer::{self, Body, Error, Refusal},
    headers, path, tunnel,
};

/// An agent that asks for a tunnel.
struct Applicant {
    member: String,
    user: String,
    served: Level,
}

impl Applicant {
    /// The level that its tunnel may have now.
    fn level(&self, context: &Context) -> Result<Level, Refusal> {
        let Self { member, user, served } = self;
        if !context.fleet.is_agent_of(member, user) {
            return Err(Refusal::forbidden(format!("{user} is not the present agent of the member {member}")));
        }
        match context.fleet.member(member).map(|member| member.capped(*served)) {
            Ok(Level::None) | Err(_) => Err(Refusal::forbidden(format!("the registration {member} allows no tunnel"))),
            level => level,
        }
    }
}

pub fn accept(
    context: &Arc<Context>,
    user: &str,
    namespace: &str,
    member: &str,
    mut request: Request<Incoming>,
) -> Result<Response<Body>, Refusal> {
    // The hub's RBAC has seen only this namespace.
    if namespace != member_namespace(member) {
        return Err(Refusal::forbidden(format!("the namespace {namespace} is not that of the member {member}")));
    }
    let parameter = |name| path::parameter(request.uri().query(), name).unwrap_or_default();
    let served = Level::parse(&parameter(tunnel::LEVEL_PARAMETER)).unwrap_or_default();
    let applicant = Applicant { member: member.to_owned(), user: user.to_owned(), served };
    let level = applicant.level(context)?;
    if request.headers().get(header::UPGRADE).is_none_or(|protocol| protocol != tunnel::PROTOCOL) {
        return Err(Refusal::bad_request(
            "the request for a tunnel came without its header Upgrade; let the proxy before the hub pass upgrades",
        ));
    }
    let own_id = context.replicas.own_id.as_str();
    if parameter(tunnel::HELD_PARAMETER).split(',').any(|held| held == own_id) && context.tunnels.get(member).is_some()
    {
        return Err(Refusal::new(StatusCode::CONFLICT, "this replica has a tunnel from the agent"));
    }

    let place = context.limits.take_for_tunnel(member)?;
    let keeping = keep(context.clone(), applicant, level, hyper::upgrade::on(&mut request));
    tokio::spawn(async move {
        keeping.await;
        drop(place);
    });
    let mut response = answer::empty(StatusCode::SWITCHING_PROTOCOLS);
    headers::set_upgrade(response.headers_mut(), tunnel::PROTOCOL);
    headers::set_list(response.headers_mut(), tunnel::REPLICA_HEADER, [own_id].into_iter());
    Ok(response)
}

async fn keep(context: Arc<Context>, applicant: Applicant, level: Level, upgrade: OnUpgrade) {
    let Ok(connection) = upgrade.await else { return };
    let (_alive, executor) = EndingExecutor::new();
    let Ok((sender, connection)) = handshake(connection, executor).await else { return };
    let tunnel = Arc::new(Tunnel { sender, level, review: Notify::new() });
    let cluster = &applicant.member;
    let ended = tokio::select! {
        closed = connection => closed.map_err(Error::from),
        withdrawn = offer(&context, &applicant, &tunnel) => withdrawn,
    };
    context.tunnels.remove(cluster, &tunnel);
    tracing::info!(cluster, cause = ended.err().map(|error| error.to_string()), "tunnel closed");
}

/// Offers the tunnel to users, and keeps its agent told of the replicas. Returns when it must be closed.
async fn offer(context: &Context, applicant: &Applicant, tunnel: &Arc<Tunnel>) -> Result<(), Error> {
    let cluster = &applicant.member;
    let mut replicas = context.replicas.ids();
    // Only once the agent has answered is it known to take sessions.
    name_replicas(context, tunnel, &mut replicas).await?;
    context.tunnels.insert(cluster, tunnel.clone());
    tracing::info!(cluster, level = %tunnel.level, "tunnel open");

    let informing = async {
        loop {
            replicas.changed().await?;
            name_replicas(context, tunnel, &mut replicas).await?;
        }
    };
    let reviewing = async {
        loop {
            if applicant.level(context).map_err(|refusal| refusal.message)? != tunnel.level {
                return Err("the registration's level has changed".into());
            }
            if !context.tunnels.is_newest(cluster, tunnel) {
                return Err("the agent has opened another".into());
            }
            tunnel.review.notified().await;
        }
    };
    tokio::select! {
        failed = informing => failed,
        withdrawn = reviewing => withdrawn,
    }
}

async fn name_replicas(
    context: &Context,
    tunnel: &Tunnel,
    replicas: &mut watch::Receiver<Vec<String>>,
) -> Result<(), Error> {
    let ids = replicas.borrow_and_update().clone();
    let uri = format!("https://member{}", tunnel::REPLICAS_PATH);
    let mut request = Request::builder().method(Method::PUT).uri(uri).body(Full::default())?;
    let ids = [&context.replicas.own_id].into_iter().chain(&ids).map(String::as_str);
    headers::set_list(request.headers_mut(), tunnel::REPLICA_HEADER, ids);
    tokio::time::timeout(tunnel::PING_DEADLINE, tunnel.sender.clone().send_request(request)).await??;
    Ok(())
}

type Connection = http2::Connection<Upgraded, Full<bytes::Bytes>, EndingExecutor>;

async fn handshake(
    connection: Upgraded,
    executor: EndingExecutor,
) -> hyper::Result<(http2::SendRequest<Full<bytes::Bytes>>, Connection)> {
    http2::Builder::new(executor)
        .timer(TokioTimer::new())
        .initial_stream_window_size(tunnel::STREAM_WINDOW)
        .initial_connection_window_size(tunnel::CONNECTION_WINDOW)
        .max_send_buf_size(tunnel::STREAM_WINDOW as usize)
        .max_header_list_size(2 * tunnel::LARGEST_HEAD)
        .keep_alive_interval(tunnel::PING_PERIOD)
        .keep_alive_timeout(tunnel::PING_DEADLINE)
        .keep_alive_while_idle(true)
        .handshake(connection)
        .await
}

/// Ends hyper's tasks for one tunnel together with its keeper. Left alone, they would serve open streams to their end.
#[derive(Clone)]
struct EndingExecutor(watch::Receiver<()>);

impl EndingExecutor {
    /// The tasks end when the first of these is dropped.
    fn new() -> (watch::Sender<()>, Self) {
        let (alive, receiver) = watch::channel(());
        (alive, Self(receiver))
    }
}

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for EndingExecutor {
    fn execute(&self, task: F) {
        let mut alive = self.0.clone();
        // Else the new task would have room for it twice.
        let task = Box::pin(task);
        tokio::spawn(async move {
            tokio::select! {
                () = task => {}
                _ = alive.changed() => {}
            }
        });
    }
}
