//! A stand-in for the port on which a kubelet serves logs, on loopback.
//!
//! The log of a pod named `flood-N` is N MiB of lines, and that of `gone` is lost. Any other has one line, which says
//! what the kubelet was asked for.

use std::convert::Infallible;

use futures::{StreamExt, stream};
use http_body_util::StreamBody;
use hyper::{
    Request, Response,
    body::{Bytes, Frame, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};

use crate::{Api, Authority, Relay, free_port, simulated::tunnel::Pieces};

const NODE: &str = "with-logs";
const TIME: &str = "2030-01-02T03:04:05.000000006Z";

pub struct LogServer {
    _server: Relay,
}

impl LogServer {
    pub fn start(cluster: &Api) -> Self {
        let acceptor = Authority::new("kubelet").acceptor("127.0.0.1");
        let server = Relay::serve(free_port(), move |client, _| {
            let handshake = acceptor.accept(client);
            let service = service_fn(|request| async move {
                let frame: fn(Bytes) -> Result<Frame<Bytes>, Infallible> = |piece| Ok(Frame::data(piece));
                Ok::<_, Infallible>(Response::new(StreamBody::new(log(&request).map(frame))))
            });
            async move { Ok(http1::Builder::new().serve_connection(TokioIo::new(handshake.await?), service).await?) }
        });
        cluster.apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": NODE}}));
        let status = json!({
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": server.port}},
        });
        cluster.patch("node", "", &format!("{NODE}/status"), &json!({"status": status}));
        Self { _server: server }
    }

    /// A pod whose log this serves, with the one container `main`.
    pub fn pod(namespace: &str, name: &str) -> Value {
        json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": name, "namespace": namespace, "labels": {"app": "web"}},
            "spec": {"nodeName": NODE, "containers": [{"name": "main", "image": "web"}]},
        })
    }
}

fn log(request: &Request<Incoming>) -> Pieces {
    let pod = request.uri().path().split('/').nth(3).unwrap_or_default();
    if pod == "gone" {
        return stream::iter(["unable to retrieve container logs for containerd://1".into()]).boxed();
    }
    let Some(mebibytes) = pod.strip_prefix("flood-").and_then(|size| size.parse::<usize>().ok()) else {
        let line = format!("{TIME} asked for {}\n", request.uri().query().unwrap_or_default());
        return stream::iter([line.into()]).boxed();
    };
    let piece = Bytes::from(format!("{TIME} {:096}\n", 0).repeat(256));
    stream::repeat(piece.clone()).take((mebibytes << 20) / piece.len()).boxed()
}
