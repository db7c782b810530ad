//! A web server on loopback whose answers a test writes, and which remembers what it was asked.

use std::{convert::Infallible, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use futures::{StreamExt, stream};
use http::{Response, header};
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::{
    body::{Bytes, Frame, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    task::{AbortHandle, JoinSet},
};

use crate::{Authority, block_on, runtime};

/// Dropping it closes its port and its connections.
pub struct WebServer {
    /// Such as `https://127.0.0.1:4000`.
    pub url: String,
    shared: Arc<Shared>,
    task: AbortHandle,
}

struct Shared {
    answer: Box<dyn Fn(&Visit) -> Reply + Send + Sync>,
    visits: Mutex<Vec<Visit>>,
}

#[derive(Clone, Debug)]
pub struct Visit {
    /// With the query.
    pub path: String,
    pub authorization: Option<String>,
}

#[derive(Clone)]
pub enum Reply {
    File(Vec<u8>),
    /// A status, one header and a body.
    With(u16, (&'static str, String), Vec<u8>),
    /// No answer at all.
    Silence,
    /// Zeros, for as long as the client reads.
    Endless,
}

impl Reply {
    pub fn status(code: u16) -> Self {
        Self::With(code, ("content-type", "text/plain".into()), Vec::new())
    }

    pub fn redirect(to: String) -> Self {
        Self::With(307, ("location", to), Vec::new())
    }
}

impl Visit {
    pub fn is_by(&self, user: &str, password: &str) -> bool {
        self.authorization == Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
    }
}

impl WebServer {
    /// With TLS, if there is an authority to sign its certificate.
    pub fn start(authority: Option<&Authority>, answer: impl Fn(&Visit) -> Reply + Send + Sync + 'static) -> Self {
        let listener = block_on(TcpListener::bind("127.0.0.1:0")).expect("a free port");
        let scheme = if authority.is_some() { "https" } else { "http" };
        let url = format!("{scheme}://{}", listener.local_addr().expect("an address"));
        let tls = authority.map(|authority| authority.acceptor("127.0.0.1"));
        let shared = Arc::new(Shared { answer: Box::new(answer), visits: Mutex::default() });
        let served = shared.clone();
        let task = runtime().spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                let (tls, shared) = (tls.clone(), served.clone());
                connections.spawn(async move {
                    let Some(tls) = tls else { return serve(stream, shared).await };
                    if let Ok(stream) = tls.accept(stream).await {
                        serve(stream, shared).await;
                    }
                });
            }
        });
        Self { url, shared, task: task.abort_handle() }
    }

    pub fn visits(&self) -> Vec<Visit> {
        self.shared.visits.lock().clone()
    }

    pub fn stop(&self) {
        self.task.abort();
    }
}

impl Drop for WebServer {
    fn drop(&mut self) {
        self.stop();
    }
}

async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin, shared: Arc<Shared>) {
    let respond = |request: http::Request<Incoming>| {
        let authorization = request.headers().get(header::AUTHORIZATION);
        let authorization = authorization.map(|value| value.to_str().expect("text").to_owned());
        let visit = Visit { path: request.uri().to_string(), authorization };
        let reply = (shared.answer)(&visit);
        shared.visits.lock().push(visit);
        async {
            let whole = |body: Vec<u8>| Full::new(Bytes::from(body)).boxed();
            let zeros =
                || stream::repeat(Bytes::from(vec![0; 1 << 16])).map(|bytes| Ok::<_, Infallible>(Frame::data(bytes)));
            match reply {
                Reply::File(body) => Response::builder().body(whole(body)),
                Reply::With(status, (name, value), body) => {
                    Response::builder().status(status).header(name, value).body(whole(body))
                }
                Reply::Silence => std::future::pending().await,
                Reply::Endless => Response::builder().body(BodyExt::boxed(StreamBody::new(zeros()))),
            }
        }
    };
    // A client may hang up at any time.
    let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service_fn(respond)).await;
}
