//! What both ends of a tunnel agree on.
//!
//! The agent upgrades a request to the hub, and then is the server of HTTP/2 on it. A user's request is a stream, and a
//! session, such as an exec, is an extended CONNECT whose protocol is that of the user's upgrade.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, Method, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::{body::Incoming, upgrade::OnUpgrade};
use hyper_util::rt::TokioIo;
use tokio::io::{self, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};

use crate::{
    answer::Refusal,
    debug_container,
    judge::{Action, Judged},
};

pub const PROTOCOL: &str = "pennant-tunnel";
/// A parameter of the agent's request: the level that it serves.
pub const LEVEL_PARAMETER: &str = "level";
/// A parameter of the agent's request: the replicas to which it has a tunnel, with commas between them.
pub const HELD_PARAMETER: &str = "held";
/// In the answer: the replica that has taken the tunnel.
pub const REPLICA_HEADER: HeaderName = HeaderName::from_static("pennant-replica");
/// The gateway puts this on the tunnel whenever its replicas change, and lists them in [`REPLICA_HEADER`].
pub const REPLICAS_PATH: &str = "/replicas";
pub const MOST_REPLICAS: usize = 16;

pub const MOST_STREAMS: u32 = 256;
/// How much of one stream may be under way, and so wait in memory for a slow reader.
pub const STREAM_WINDOW: u32 = 128 << 10;
/// More than all streams together can hold, so that those which are not read never stop another.
pub const CONNECTION_WINDOW: u32 = 2 * MOST_STREAMS * STREAM_WINDOW;
/// The most that a path, query and headers may weigh. HTTP/2 closes the whole tunnel over a much larger head.
pub const LARGEST_HEAD: u32 = 32 << 10;
pub const PING_PERIOD: Duration = Duration::from_secs(10);
pub const PING_DEADLINE: Duration = Duration::from_secs(15);

const LARGEST_BODY: usize = 64 << 10;
const BODY_DEADLINE: Duration = Duration::from_secs(15);
/// Once one side of a session has ended, the other has this long to do so too.
const LINGER: Duration = Duration::from_secs(5);

/// The protocols of a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Upgrade {
    WebSocket,
    Spdy,
}

impl Upgrade {
    pub fn parse(name: &[u8]) -> Result<Self, Refusal> {
        let known =
            [Self::WebSocket, Self::Spdy].into_iter().find(|known| name.eq_ignore_ascii_case(known.name().as_bytes()));
        known.ok_or_else(|| Refusal::bad_request("the gateway upgrades only to WebSocket and SPDY/3.1"))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::WebSocket => "websocket",
            Self::Spdy => "SPDY/3.1",
        }
    }

    pub fn method(self) -> Method {
        match self {
            Self::WebSocket => Method::GET,
            Self::Spdy => Method::POST,
        }
    }
}

/// A session must be an upgrade, and nothing else may be: a watch over a WebSocket would show the hidden annotations.
pub fn check_upgrade(action: Action, upgrade: Option<Upgrade>) -> Result<(), Refusal> {
    match (action.is_session(), upgrade) {
        (true, None) => Err(Refusal::bad_request("this request needs an upgrade to WebSocket or SPDY/3.1")),
        (false, Some(_)) => {
            Err(Refusal::forbidden("the gateway upgrades only exec, attach and port-forward; use a plain request"))
        }
        _ => Ok(()),
    }
}

/// The path and query to pass on.
pub fn target(judged: &Judged, query: Option<&str>) -> String {
    match query {
        // With an outdated `hash`, OpenAPI answers with a redirect.
        Some(query) if judged.action != Action::OpenApi => format!("{}?{query}", judged.path),
        _ => judged.path.clone(),
    }
}

/// The body to pass on, which only some requests have.
pub async fn request_body(action: Action, body: Incoming) -> Result<Bytes, Refusal> {
    match action {
        Action::AddContainer => debug_container::checked(&small_body(body).await?),
        Action::AccessReview | Action::RulesReview | Action::DeletePod => small_body(body).await,
        _ => Ok(Bytes::new()),
    }
}

async fn small_body(body: Incoming) -> Result<Bytes, Refusal> {
    whole_body(body, LARGEST_BODY).await.ok_or_else(|| {
        let message =
            format!("the body must arrive whole within {BODY_DEADLINE:?}, and have at most {LARGEST_BODY} bytes");
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    })
}

/// `None` if it is longer than `limit`, slow or broken.
pub async fn whole_body(body: Incoming, limit: usize) -> Option<Bytes> {
    Some(tokio::time::timeout(BODY_DEADLINE, Limited::new(body, limit).collect()).await.ok()?.ok()?.to_bytes())
}

pub fn check_head(target: &str, headers: &HeaderMap) -> Result<(), Refusal> {
    // HTTP/2 counts 32 bytes more for each.
    let headers: usize = headers.iter().map(|(name, value)| name.as_str().len() + value.len() + 32).sum();
    if target.len() + headers <= LARGEST_HEAD as usize {
        return Ok(());
    }
    let message = format!(
        "the gateway takes up to {LARGEST_HEAD} bytes of path, query and headers; give a long script to exec -i as input"
    );
    Err(Refusal::new(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, message))
}

/// Copies between two upgraded connections until either ends.
pub async fn splice(one: OnUpgrade, other: OnUpgrade) {
    let Ok((one, other)) = tokio::try_join!(one, other) else { return };
    let (from_one, to_one) = io::split(TokioIo::new(one));
    let (from_other, to_other) = io::split(TokioIo::new(other));
    let directions = (Box::pin(pump(from_one, to_other)), Box::pin(pump(from_other, to_one)));
    let (_, remaining) = futures::future::select(directions.0, directions.1).await.factor_first();
    let _ = tokio::time::timeout(LINGER, remaining).await;
}

/// Ends when the source does, even if nobody listens: output may still be on its way in the other direction.
async fn pump(from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) {
    let mut from = BufReader::with_capacity(32 << 10, from);
    if io::copy_buf(&mut from, &mut to).await.is_err() {
        let _ = io::copy_buf(&mut from, &mut io::sink()).await;
    }
    let _ = to.shutdown().await;
}
