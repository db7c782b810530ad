//! What an API server calls out to, on loopback: an admission webhook or an aggregated API.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use http_body_util::{BodyExt, Full};
use hyper::{
    Request, Response,
    body::{Bytes, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use pennant_runtime::Task;
use serde_json::Value;
use tokio::{net::TcpListener, task::JoinSet};

use crate::{Authority, block_on, free_port, runtime};

type Answer = Arc<dyn Fn(&str, Value) -> Option<Value> + Send + Sync>;

/// Serves JSON over TLS until it is dropped.
pub struct Extension {
    pub port: u16,
    /// Its authority, as a `caBundle` takes it. The certificate is for 127.0.0.1.
    pub ca_bundle: String,
    _task: Task,
}

impl Extension {
    /// `answer` gets a request's path and body. `None` is 404.
    pub fn start(answer: impl Fn(&str, Value) -> Option<Value> + Send + Sync + 'static) -> Self {
        let answer: Answer = Arc::new(answer);
        let authority = Authority::new("extension");
        let acceptor = authority.acceptor("127.0.0.1");
        let port = free_port();
        let listener = block_on(TcpListener::bind(("127.0.0.1", port))).expect("a free port");
        let _context = runtime().enter();
        let _task = Task::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                let handshake = acceptor.accept(client);
                let answer = answer.clone();
                let service = service_fn(move |request| respond(request, answer.clone()));
                connections.spawn(async move {
                    anyhow::Ok(http1::Builder::new().serve_connection(TokioIo::new(handshake.await?), service).await?)
                });
            }
        });
        Self { port, ca_bundle: BASE64_STANDARD.encode(authority.pem()), _task }
    }
}

async fn respond(request: Request<Incoming>, answer: Answer) -> anyhow::Result<Response<Full<Bytes>>> {
    let (head, body) = request.into_parts();
    let body = serde_json::from_slice(&body.collect().await?.to_bytes()).unwrap_or_default();
    Ok(match answer(head.uri.path(), body) {
        Some(json) => Response::builder().header("content-type", "application/json").body(json.to_string().into())?,
        None => Response::builder().status(404).body(Full::default())?,
    })
}
