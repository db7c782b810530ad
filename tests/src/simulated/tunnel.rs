//! An agent's end of a tunnel to the gateway, which answers as a test tells it to.

use std::convert::Infallible;

use futures::{StreamExt, stream::BoxStream};
use http::{Request, Response, StatusCode};
use http_body_util::StreamBody;
use hyper::{
    body::{Bytes, Frame, Incoming},
    server::conn::http2,
    service::service_fn,
    upgrade::Upgraded,
};
use hyper_util::rt::TokioExecutor;
use pennant_api::names::member_namespace;
use pennant_runtime::Task;

use crate::{Api, ApiError, Cluster, GATEWAY_API};

/// A body, in pieces.
pub type Pieces = BoxStream<'static, Bytes>;

/// The hub as the agent of a registered member, which need not have joined.
pub fn as_agent(hub: &Cluster, member: &str) -> Api {
    let namespace = member_namespace(member);
    let binding = hub.wait_exists("rolebinding", &namespace, "agent");
    let account = binding["subjects"][0]["name"].as_str().expect("a name");
    hub.wait_exists("serviceaccount", &namespace, account);
    hub.as_account(&namespace, account)
}

/// Asks for the tunnel of `member`, at the level Debug, in the hub namespace of `home`.
pub async fn dial(agent: &kube::Client, home: &str, member: &str) -> Result<Upgraded, ApiError> {
    let path = format!("{GATEWAY_API}/namespaces/{}/tunnels/{member}/proxy?level=Debug", member_namespace(home));
    let request = Request::post(path).header("connection", "Upgrade").header("upgrade", "pennant-tunnel");
    let response = agent.send(request.body(Vec::new().into()).expect("a request")).await.map_err(ApiError::local)?;
    let code = response.status();
    if code != StatusCode::SWITCHING_PROTOCOLS {
        let body = response.into_body().collect_bytes().await.map_err(ApiError::local)?;
        return Err(ApiError { code: code.as_u16(), message: String::from_utf8_lossy(&body).into() });
    }
    hyper::upgrade::on(response).await.map_err(ApiError::local)
}

/// Call it on the testbed's runtime. `None` is a request that is never answered.
pub fn serve(
    connection: Upgraded,
    answer: impl Fn(&Request<Incoming>) -> Option<Response<Pieces>> + Send + 'static,
) -> Task {
    let service = service_fn(move |request: Request<Incoming>| {
        let is_for_agent = request.uri().path() == "/replicas";
        let response = if is_for_agent { Some(Response::new(whole(""))) } else { answer(&request) };
        async move {
            let Some(response) = response else { return std::future::pending().await };
            let frame: fn(Bytes) -> Result<Frame<Bytes>, Infallible> = |piece| Ok(Frame::data(piece));
            Ok::<_, Infallible>(response.map(|pieces| StreamBody::new(pieces.map(frame))))
        }
    });
    let mut server = http2::Builder::new(TokioExecutor::new());
    let serving = server.enable_connect_protocol().max_concurrent_streams(None).serve_connection(connection, service);
    Task::spawn(async move { drop(serving.await) })
}

pub fn whole(text: &str) -> Pieces {
    futures::stream::iter([Bytes::from(text.to_owned())]).boxed()
}
