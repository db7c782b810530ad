//! Runs kube's `Api` and watcher over Pennant's transport, so that they too have deadlines and can be swapped.

use bytes::Bytes;
use futures::{TryStreamExt, stream::BoxStream};
use http::{Request, Response};
use http_body_util::StreamBody;
use hyper::body::Frame;
use kube::client::Body;

use crate::error::{Cause, Error, Result};

/// The body of a successful answer, in pieces.
pub(crate) type Chunks = BoxStream<'static, Result<Bytes>>;

/// Takes an error through kube whole. Its text is fixed, because kube ignores a stream's errors that have certain words.
#[derive(Debug, thiserror::Error)]
#[error("the request failed")]
struct Carried(Error);

/// A client whose requests all go to `send`.
pub(crate) fn over<F>(send: impl Fn(Request<Bytes>) -> F + Clone + Send + 'static) -> kube::Client
where
    F: Future<Output = Result<Chunks>> + Send + 'static,
{
    let service = tower::service_fn(move |request: Request<Body>| {
        let send = send.clone();
        async move {
            let (head, body) = request.into_parts();
            let body = body.collect_bytes().await.map_err(|error| Carried(error_of(&error)))?;
            let chunks = send(Request::from_parts(head, body)).await.map_err(Carried)?;
            Ok::<_, Carried>(Response::new(StreamBody::new(chunks.map_ok(Frame::data).map_err(Carried))))
        }
    });
    kube::Client::new(service, "default")
}

pub(crate) fn whole(body: Bytes) -> Chunks {
    Box::pin(futures::stream::iter([Ok(body)]))
}

/// The transport's error behind one of kube's. If there is none, kube could not read an answer.
pub(crate) fn error_of(error: &(dyn std::error::Error + 'static)) -> Error {
    let mut causes = std::iter::successors(Some(error), |error| error.source());
    match causes.find_map(|cause| cause.downcast_ref::<Carried>()) {
        Some(Carried(error)) => error.clone(),
        None => Error::new("read the API server's answer", Cause::malformed(error)),
    }
}
