//! Serves HTTP/2 on one tunnel, until that is closed or stops answering pings.

use std::convert::Infallible;

use http::{Method, Request, StatusCode};
use hyper::{body::Incoming, server::conn::http2, service::service_fn, upgrade::Upgraded};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use tokio::sync::watch;

use super::relay::Relay;
use crate::{answer, headers, tunnel};

pub async fn serve(connection: Upgraded, relay: Relay, replicas: watch::Sender<Vec<String>>) {
    let service = service_fn(move |request: Request<Incoming>| {
        let relay = relay.clone();
        let replicas = replicas.clone();
        async move {
            if request.method() == Method::PUT && request.uri().path() == tunnel::REPLICAS_PATH {
                let named = headers::entries(request.headers(), tunnel::REPLICA_HEADER).take(tunnel::MOST_REPLICAS);
                replicas.send_replace(named.map(str::to_owned).collect());
                return Ok::<_, Infallible>(answer::empty(StatusCode::OK));
            }
            Ok(relay.answer(request).await.unwrap_or_else(|refusal| refusal.response()))
        }
    });
    let served = http2::Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .enable_connect_protocol()
        // The gateway's own messages must pass when users hold all of theirs.
        .max_concurrent_streams(tunnel::MOST_STREAMS + 16)
        .max_pending_accept_reset_streams(2 * tunnel::MOST_STREAMS as usize)
        .initial_stream_window_size(tunnel::STREAM_WINDOW)
        .initial_connection_window_size(tunnel::CONNECTION_WINDOW)
        .max_send_buf_size(tunnel::STREAM_WINDOW as usize)
        .max_header_list_size(2 * tunnel::LARGEST_HEAD)
        .keep_alive_interval(tunnel::PING_PERIOD)
        .keep_alive_timeout(tunnel::PING_DEADLINE)
        .serve_connection(connection, service);
    match served.await {
        Ok(()) => tracing::info!("the gateway closed a tunnel"),
        Err(error) => tracing::info!(%error, "lost a tunnel to the gateway"),
    }
}
