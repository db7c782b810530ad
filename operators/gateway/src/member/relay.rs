//! Judges a request from the tunnel as if the hub had not, and puts it to the member's API server.

use bytes::Bytes;
use futures::{TryStreamExt, future::ready};
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, StreamBody};
use hyper::{
    body::{Frame, Incoming},
    ext::Protocol,
};
use pennant_api::gateway::Level;
use pennant_runtime::Cluster;

use crate::{
    answer::{self, Body, Error, Refusal},
    headers,
    judge::{Action, judge},
    path,
    redact::Redactor,
    tunnel::{self, Upgrade},
};

#[derive(Clone)]
pub struct Relay {
    pub level: Level,
    pub read: Cluster,
    pub debug: Cluster,
}

impl Relay {
    /// The gateway has the deadline: when it gives a request up, this is dropped.
    pub async fn answer(&self, mut request: Request<Incoming>) -> Result<Response<Body>, Refusal> {
        let protocol = request.extensions().get::<Protocol>();
        let upgrade = protocol.map(|protocol| Upgrade::parse(protocol.as_ref())).transpose()?;
        let method = upgrade.map_or_else(|| request.method().clone(), Upgrade::method);
        let judged = judge(&method, &path::borrowed(&path::segments(request.uri().path())?))?;
        let action = judged.action;
        if action.level() > self.level {
            return Err(Refusal::forbidden(format!("the member allows only the level {}", self.level)));
        }
        tunnel::check_upgrade(action, upgrade)?;

        let from_tunnel = hyper::upgrade::on(&mut request);
        let (head, body) = request.into_parts();
        let onward = Request::builder().method(method).uri(tunnel::target(&judged, head.uri.query()));
        let onward = onward.body(tunnel::request_body(action, body).await?);
        let mut onward = onward.map_err(|error| Refusal::bad_request(error.to_string()))?;
        *onward.headers_mut() = headers::to_member(&head.headers, action);
        if let Some(upgrade) = upgrade {
            headers::set_upgrade(onward.headers_mut(), upgrade.name());
        }

        let account = if action.level() == Level::Debug { &self.debug } else { &self.read };
        let mut response = account.relay(onward).await.map_err(|cause| {
            Refusal::unavailable(format!("the member's agent cannot reach its own API server: {cause}"))
        })?;
        let passed_headers = headers::to_client(response.status(), response.headers())?;
        let mut passed = if upgrade.is_some() && response.status() == StatusCode::SWITCHING_PROTOCOLS {
            tokio::spawn(tunnel::splice(from_tunnel, hyper::upgrade::on(&mut response)));
            answer::empty(StatusCode::OK)
        } else {
            passable(action, response.map(|body| body.map_err(Error::from).boxed_unsync()))?
        };
        *passed.headers_mut() = passed_headers;
        Ok(passed)
    }
}

/// The answer without the hidden annotations, which only JSON can be searched for.
fn passable(action: Action, response: Response<Body>) -> Result<Response<Body>, Refusal> {
    let code = response.status();
    if code.is_informational() || (code.is_success() && action.is_session()) {
        return Err(Refusal::bad_gateway(format!("the member's API server answered with {code}, which does not fit")));
    }
    if !code.is_success() || !action.returns_objects() {
        return Ok(response);
    }
    if !headers::is_json(response.headers()) {
        return Err(Refusal::bad_gateway("the member did not answer with JSON, and objects pass only as that"));
    }
    let mut redactor = Redactor::default();
    Ok(response.map(|body| {
        let pieces = body.into_data_stream().map_ok(move |piece| Bytes::from(redactor.pass(&piece)));
        // HTTP/2 takes many empty frames for an attack, and would close the tunnel.
        StreamBody::new(pieces.try_filter(|piece| ready(!piece.is_empty())).map_ok(Frame::data)).boxed_unsync()
    }))
}
