//! Sends one request on a connection of its own, directly or by way of the proxy that the environment names.

use std::{
    io,
    sync::{Arc, OnceLock},
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderMap, Request, Response, header};
use http_body_util::Empty;
use hyper::body::Incoming;
use hyper_util::{
    client::{
        legacy::connect::{HttpConnector, proxy::Tunnel},
        proxy::matcher::{Intercept, Matcher},
    },
    rt::TokioIo,
};
use rustls::{
    ClientConfig,
    pki_types::{CertificateDer, ServerName},
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};
use tokio_rustls::TlsConnector;
use tower::ServiceExt;

use super::{address::Address, failure::root_cause, trust};

/// How long a server may say nothing.
pub(super) const SILENCE: Duration = Duration::from_secs(20);

pub(super) struct Connector {
    proxies: Matcher,
    authorities: Vec<CertificateDer<'static>>,
    tls: OnceLock<Result<Arc<ClientConfig>, String>>,
}

impl Connector {
    pub fn new(authorities: &[CertificateDer<'static>]) -> Self {
        Self { proxies: Matcher::from_env(), authorities: authorities.to_vec(), tls: OnceLock::new() }
    }

    pub async fn get(&self, address: &Address, headers: HeaderMap) -> Result<Response<Incoming>, String> {
        let proxy = self.proxies.intercept(address.uri());
        let answer = tokio::time::timeout(SILENCE, self.send(address, proxy.as_ref(), headers)).await;
        let answer = answer.unwrap_or_else(|_| Err(format!("no answer within {} s", SILENCE.as_secs())));
        answer.map_err(|cause| match &proxy {
            Some(proxy) => format!("{cause} (through the proxy {})", proxy.uri().host().unwrap_or_default()),
            None => cause,
        })
    }

    async fn send(
        &self,
        address: &Address,
        proxy: Option<&Intercept>,
        headers: HeaderMap,
    ) -> Result<Response<Incoming>, String> {
        let stream = connect(address, proxy).await?;
        let uri = address.uri();
        let forwarder = proxy.filter(|_| !address.has_tls());
        let target = match (forwarder, uri.query()) {
            (Some(_), _) => uri.to_string(),
            (None, Some(query)) => format!("{}?{query}", uri.path()),
            (None, None) => uri.path().into(),
        };
        let mut request = Request::get(target)
            .header(header::HOST, address.authority())
            .header(header::USER_AGENT, concat!("pennant/", env!("CARGO_PKG_VERSION")))
            .body(Empty::new())
            .map_err(|error| error.to_string())?;
        request.headers_mut().extend(headers);
        if let Some(login) = forwarder.and_then(Intercept::basic_auth) {
            request.headers_mut().insert(header::PROXY_AUTHORIZATION, login.clone());
        }
        if !address.has_tls() {
            return exchange(stream, request).await;
        }
        let config = self.tls.get_or_init(|| trust::config(&self.authorities)).clone()?;
        let name = ServerName::try_from(address.host().trim_matches(['[', ']']).to_owned());
        let name = name.map_err(|error| error.to_string())?;
        exchange(TlsConnector::from(config).connect(name, stream).await.map_err(explain_tls)?, request).await
    }
}

async fn connect(address: &Address, proxy: Option<&Intercept>) -> Result<TcpStream, String> {
    let mut direct = HttpConnector::new();
    direct.enforce_http(false);
    let stream = match proxy {
        Some(proxy) if proxy.uri().scheme_str() != Some("http") => {
            return Err("only a proxy with an http:// address can be used".into());
        }
        Some(proxy) if address.has_tls() => {
            let mut tunnel = Tunnel::new(proxy.uri().clone(), direct);
            if let Some(login) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(login.clone());
            }
            tunnel.oneshot(address.uri().clone()).await.map_err(|error| root_cause(&error))?
        }
        _ => {
            let next_hop = proxy.map_or(address.uri(), Intercept::uri);
            direct.oneshot(next_hop.clone()).await.map_err(|error| root_cause(&error))?
        }
    };
    Ok(stream.into_inner())
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    request: Request<Empty<Bytes>>,
) -> Result<Response<Incoming>, String> {
    let handshake = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await;
    let (mut sender, connection) = handshake.map_err(|error| root_cause(&error))?;
    // It ends once the answer is read or dropped.
    tokio::spawn(connection);
    sender.send_request(request).await.map_err(|error| root_cause(&error))
}

fn explain_tls(error: io::Error) -> String {
    use rustls::{CertificateError, Error};
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(Error::InvalidCertificate(
            CertificateError::UnknownIssuer | CertificateError::BadSignature | CertificateError::Other(_),
        )) => "its certificate is from an unknown authority; put that in ca.crt of the Secret in secretRef".into(),
        // The error's own text has the present time, which would change the status at every attempt.
        Some(Error::InvalidCertificate(CertificateError::ExpiredContext { .. })) => {
            "its certificate has expired".into()
        }
        Some(Error::InvalidCertificate(CertificateError::NotValidYetContext { .. })) => {
            "its certificate is not valid yet".into()
        }
        Some(Error::InvalidMessage(_)) => {
            "it does not speak TLS; write http:// for a repository, or set plainHTTP for a registry".into()
        }
        _ => format!("TLS failed: {error}"),
    }
}
