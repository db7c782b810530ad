//! HTTP requests to an API server, and the runtime that they run on.

use std::{fmt, sync::LazyLock, time::Duration};

use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::Value;
use tokio::runtime::Runtime;

const TIMEOUT: Duration = Duration::from_secs(60);

/// The runtime that all clients live on. Spawn background load here.
pub fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("a tokio runtime"));
    &RUNTIME
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    runtime().block_on(future)
}

#[derive(Clone, Debug)]
pub struct ApiError {
    /// The HTTP status, or 0 when there was no answer.
    pub code: u16,
    pub message: String,
}

pub(crate) fn connect(kubeconfig: &str) -> kube::Client {
    block_on(async {
        let kubeconfig = Kubeconfig::from_yaml(kubeconfig).expect("a kubeconfig");
        let mut clusters = kubeconfig.clusters.iter().filter_map(|named| named.cluster.as_ref());
        let names_a_proxy = clusters.any(|cluster| cluster.proxy_url.is_some());
        let config = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
        let mut config = config.expect("a usable kubeconfig");
        config.default_retry = false;
        // Any other proxy came from the environment.
        if !names_a_proxy {
            config.proxy_url = None;
        }
        kube::Client::try_from(config).expect("a client")
    })
}

pub(crate) async fn send(
    client: &kube::Client,
    request: http::request::Builder,
    body: Vec<u8>,
) -> Result<Value, ApiError> {
    let request = request.body(body).map_err(ApiError::local)?;
    match tokio::time::timeout(TIMEOUT, client.request_text(request)).await.map_err(ApiError::local)? {
        Ok(text) => Ok(serde_json::from_str(&text).unwrap_or(Value::String(text))),
        Err(kube::Error::Api(status)) => Err(ApiError { code: status.code, message: status.message }),
        Err(error) => Err(ApiError::local(format!("{error:?}"))),
    }
}

#[track_caller]
pub(crate) fn must<T>(result: Result<T, ApiError>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

impl ApiError {
    pub(crate) fn local(cause: impl fmt::Display) -> Self {
        Self { code: 0, message: cause.to_string() }
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} (HTTP {})", self.message, self.code)
    }
}

impl std::error::Error for ApiError {}

/// Lets a check use `?` on a call and `holds` for the rest.
impl From<ApiError> for String {
    fn from(error: ApiError) -> Self {
        error.to_string()
    }
}
