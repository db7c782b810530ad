//! Serves HTTPS to the hub's API server. It is HTTP/1.1, so that a stream which is not read holds up no other.

use std::{convert::Infallible, io, sync::Arc, time::Duration};

use http::{Request, Response, StatusCode};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use rustls::{ServerConfig, pki_types::CertificateDer, server::NoServerSessionStorage, sign::SingleCertAndKey};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use super::{context::Context, crypto, route};
use crate::answer::{Body, Error, Refusal};

/// Also how long a client that is not the API server may stay.
const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(10);
/// Longer than the API server keeps an idle connection, so that it never picks one that is being closed.
const IDLE_LIMIT: Duration = Duration::from_secs(120);
const BUFFER: usize = 64 << 10;

pub async fn serve(listener: TcpListener, context: Arc<Context>) {
    loop {
        let Ok((stream, peer)) = listener.accept().await else {
            // Out of file descriptors, most likely.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let context = context.clone();
        tokio::spawn(async move {
            match serve_connection(stream, context).await {
                Err(error) if is_refused_handshake(&error) => tracing::warn!(%peer, %error, "a TLS handshake failed"),
                Err(error) => tracing::debug!(%peer, %error, "a connection ended"),
                Ok(()) => {}
            }
        });
    }
}

fn is_refused_handshake(error: &Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::InvalidData)
}

async fn serve_connection(stream: TcpStream, context: Arc<Context>) -> Result<(), Error> {
    stream.set_nodelay(true)?;
    let stream = tokio::time::timeout(HANDSHAKE_DEADLINE, acceptor(&context)?.accept(stream)).await??;
    let chain: Arc<[_]> = stream.get_ref().1.peer_certificates().unwrap_or_default().into();
    let is_anonymous = chain.is_empty();
    let service = service_fn(move |request| {
        let (context, chain) = (context.clone(), chain.clone());
        // Boxed, so that an idle connection does not keep room for it.
        Box::pin(async move { Ok::<_, Infallible>(answer(&context, &chain, request).await) })
    });
    let served = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(if is_anonymous { HANDSHAKE_DEADLINE } else { IDLE_LIMIT })
        .keep_alive(!is_anonymous)
        .max_buf_size(BUFFER)
        .max_headers(1000)
        .serve_connection(TokioIo::new(stream), service);
    Ok(served.with_upgrades().await?)
}

/// Made for each connection, from the certificate and the client authority of that moment.
fn acceptor(context: &Context) -> Result<TlsAcceptor, Error> {
    let front_proxy = context.front_proxy.get().ok_or("the API server's client certificate is not known")?;
    let certificate = context.certificate.get().ok_or("there is no serving certificate")?;
    let mut config = ServerConfig::builder_with_provider(crypto::provider().into())
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(front_proxy.verifier.clone())
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(certificate)));
    config.session_storage = Arc::new(NoServerSessionStorage {});
    Ok(Arc::new(config).into())
}

async fn answer(context: &Arc<Context>, chain: &[CertificateDer<'_>], request: Request<Incoming>) -> Response<Body> {
    let Some(user) = context.front_proxy.get().and_then(|proxy| proxy.identify(chain, request.headers())) else {
        let message = "the gateway answers only the hub's API server; `pennant kubeconfig` writes the way through that";
        return Refusal::new(StatusCode::UNAUTHORIZED, message).response();
    };
    context.replicas.note_request();
    route::route(context, &user, request).await.unwrap_or_else(|refusal| refusal.response())
}
