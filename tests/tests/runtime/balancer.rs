//! A load balancer on loopback in front of a real API server, which misbehaves on request.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use http_body_util::{BodyExt, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    Request, Response,
    body::{Bytes, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use kube::client::Body;
use parking_lot::Mutex;
use pennant_runtime::Task;
use pennant_testbed::{Cluster, block_on, free_port, runtime};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Notify,
    task::JoinSet,
};

/// An idle limit that no test reaches.
pub const PATIENT: Duration = Duration::from_secs(3600);

type Relayed = UnsyncBoxBody<Bytes, anyhow::Error>;

pub struct Balancer {
    /// Pennant's client for it.
    pub client: pennant_runtime::Cluster,
    shared: Arc<Shared>,
    _task: Task,
}

struct Shared {
    upstream: kube::Client,
    /// The path and query of each request, and when it came.
    requests: Mutex<Vec<(String, Instant)>>,
    /// The `Retry-After` for each of the next requests.
    pauses: Mutex<Vec<u64>>,
    idle_limit: Duration,
    swallowed: Notify,
}

impl Balancer {
    /// It closes a connection whose answer has been idle for `idle_limit`.
    pub fn start(cluster: &Cluster, idle_limit: Duration) -> Self {
        let port = free_port();
        let shared = Arc::new(Shared {
            upstream: cluster.client(),
            requests: Mutex::default(),
            pauses: Mutex::default(),
            idle_limit,
            swallowed: Notify::new(),
        });
        let listener = block_on(TcpListener::bind(("127.0.0.1", port))).unwrap();
        let serving = shared.clone();
        let _context = runtime().enter();
        let _task = Task::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(serving.clone().serve(client));
            }
        });
        let config = kube::Config::new(format!("http://127.0.0.1:{port}").parse().unwrap());
        Self { client: pennant_runtime::Cluster::connect(config).unwrap(), shared, _task }
    }

    /// Answers the next requests with 429.
    pub fn throttle(&self, requests: usize, retry_after: u64) {
        *self.shared.pauses.lock() = vec![retry_after; requests];
    }

    /// Leaves every open connection open and silent for ever.
    pub fn black_hole(&self) {
        self.shared.swallowed.notify_waiters();
    }

    /// When the requests came whose path or query has these words.
    pub fn requests(&self, words: &str) -> Vec<Instant> {
        self.shared.requests.lock().iter().filter(|(uri, _)| uri.contains(words)).map(|(_, time)| *time).collect()
    }
}

impl Shared {
    async fn serve(self: Arc<Self>, client: TcpStream) {
        let service = service_fn(|request| self.clone().answer(request));
        let mut connection = std::pin::pin!(http1::Builder::new().serve_connection(TokioIo::new(client), service));
        tokio::select! {
            biased;
            () = self.swallowed.notified() => std::future::pending().await,
            _ = &mut connection => {}
        }
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> anyhow::Result<Response<Relayed>> {
        self.requests.lock().push((request.uri().to_string(), Instant::now()));
        let pause = self.pauses.lock().pop();
        let response = match pause {
            Some(seconds) => Response::builder().status(429).header("retry-after", seconds).body(Body::empty())?,
            None => {
                let (head, body) = request.into_parts();
                self.upstream.send(Request::from_parts(head, body.collect().await?.to_bytes().into())).await?
            }
        };
        let idle_limit = self.idle_limit;
        let frames = move |mut body: Body| async move {
            let frame = tokio::time::timeout(idle_limit, body.frame()).await?.transpose()?;
            anyhow::Ok(frame.map(|frame| (frame, body)))
        };
        Ok(response.map(|body| StreamBody::new(futures::stream::try_unfold(body, frames)).boxed_unsync()))
    }
}
