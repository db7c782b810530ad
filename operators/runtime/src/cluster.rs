//! Calls to one API server, each with a deadline.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, header};
use kube::client::Body;
use pennant_api::names::FIELD_MANAGER;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::watch;

use crate::{
    Item, Path, backoff,
    error::{Cause, Error, Result},
    escape,
    events::Publisher,
    pool::{Pool, next_change},
};

const DEADLINE: Duration = Duration::from_secs(30);
const THROTTLED_ATTEMPTS: u32 = 3;
const USER_AGENT: &str = concat!("pennant/", env!("CARGO_PKG_VERSION"));
const NO_CREDENTIAL: &str = "no credential yet";

pub const JSON: &str = "application/json";

/// A handle on an API server. Clones share their connections.
///
/// Writes are made as the field manager `pennant`, unless the path sets `fieldManager`.
#[derive(Clone)]
pub struct Cluster {
    pool: watch::Receiver<Option<Arc<Pool>>>,
    user: Option<HeaderValue>,
    deadline: Duration,
    pub(crate) publisher: Arc<OnceLock<Publisher>>,
}

/// A request, for what the methods of [`Cluster`] do not cover.
pub struct Call<'a> {
    pub method: Method,
    pub path: &'a Path,
    pub accept: &'static str,
    /// The content type and the content.
    pub body: Option<(&'static str, Bytes)>,
}

impl<'a> Call<'a> {
    pub fn get(path: &'a Path, accept: &'static str) -> Self {
        Self { method: Method::GET, path, accept, body: None }
    }

    pub(crate) fn failed(&self, cause: Cause) -> Error {
        Error::new(format!("{} {}", self.method, self.path), cause)
    }
}

impl Cluster {
    /// Prepares a client. Nothing is sent yet.
    pub fn connect(config: kube::Config) -> Result<Self> {
        let operation = format!("connect to {}", config.cluster_url);
        let pool = Pool::new(config).map_err(|error| Error::new(operation, Cause::malformed(error)))?;
        Ok(Self::following(watch::channel(Some(Arc::new(pool))).1))
    }

    pub(crate) fn following(pool: watch::Receiver<Option<Arc<Pool>>>) -> Self {
        Self { pool, user: None, deadline: DEADLINE, publisher: Arc::default() }
    }

    pub(crate) fn pool(&self) -> Option<Arc<Pool>> {
        self.pool.borrow().clone()
    }

    /// The same connections under the process's own name, for a task that must not keep this handle's publisher alive.
    pub(crate) fn detached(&self) -> Self {
        Self::following(self.pool.clone())
    }

    /// Completes at the next swap of the client behind a [`Link`](crate::Link), and never for any other cluster.
    pub(crate) fn swapped(&self) -> impl Future<Output = ()> + Send + use<> {
        next_change(self.pool.clone())
    }

    /// The same cluster, acting as another user.
    pub fn impersonating(&self, user: &str) -> Result<Self> {
        let user = HeaderValue::from_str(user).map_err(|error| Error::new("impersonate", Cause::malformed(error)))?;
        Ok(Self { user: Some(user), ..self.clone() })
    }

    pub fn with_deadline(&self, deadline: Duration) -> Self {
        Self { deadline, ..self.clone() }
    }

    pub async fn get(&self, path: &Path) -> Result<Option<Item>> {
        absent_if_not_found(self.item(Call::get(path, JSON)).await)
    }

    pub async fn create(&self, collection: &Path, object: &impl Serialize) -> Result<Item> {
        self.write(Method::POST, collection.clone(), JSON, encode(object)).await
    }

    /// Replaces an object, on condition of its `metadata.resourceVersion`.
    pub async fn replace(&self, path: &Path, object: &impl Serialize) -> Result<Item> {
        self.write(Method::PUT, path.clone(), JSON, encode(object)).await
    }

    /// A server-side apply, forced unless the path sets `force`. Unknown fields are refused.
    pub async fn apply(&self, path: &Path, object: &impl Serialize) -> Result<Item> {
        // All that validation adds to an apply is a second parse in search of duplicate keys, which cannot be there.
        let path = path.clone().param_or("force", "true").param("fieldValidation", "Ignore");
        self.write(Method::PATCH, path, "application/apply-patch+yaml", encode(object).map(escape::for_yaml)).await
    }

    pub async fn merge_patch(&self, path: &Path, patch: &impl Serialize) -> Result<Item> {
        self.write(Method::PATCH, path.clone(), "application/merge-patch+json", encode(patch)).await
    }

    pub async fn json_patch(&self, path: &Path, operations: &impl Serialize) -> Result<Item> {
        self.write(Method::PATCH, path.clone(), "application/json-patch+json", encode(operations)).await
    }

    /// Deletes the object with this UID, and its dependents in the background. It is no error if it is gone already.
    pub async fn delete(&self, path: &Path, uid: &str) -> Result<()> {
        self.delete_with(path, &serde_json::json!({"preconditions": {"uid": uid}, "propagationPolicy": "Background"}))
            .await
    }

    /// Deletes with the given `DeleteOptions`. It is no error if the object is gone already.
    pub async fn delete_with(&self, path: &Path, options: &Value) -> Result<()> {
        let call = Call { method: Method::DELETE, path, accept: JSON, body: Some((JSON, options.to_string().into())) };
        absent_if_not_found(self.call(&call).await).map(drop)
    }

    /// Sends a request and reads the whole answer. Anything but a success is an error.
    pub async fn call(&self, call: &Call<'_>) -> Result<Bytes> {
        let exchange = async { read(self.send(call).await?).await };
        self.in_time(exchange).await.map_err(|cause| call.failed(cause))
    }

    /// Sends a request and leaves the answer to be streamed.
    pub(crate) async fn open(&self, call: &Call<'_>) -> Result<Body> {
        self.in_time(self.send(call)).await.map(Response::into_body).map_err(|cause| call.failed(cause))
    }

    async fn write(
        &self,
        method: Method,
        path: Path,
        type_: &'static str,
        body: Result<String, Cause>,
    ) -> Result<Item> {
        let path = path.param_or("fieldManager", FIELD_MANAGER);
        let mut call = Call { method, path: &path, accept: JSON, body: None };
        call.body = Some((type_, body.map_err(|cause| call.failed(cause))?.into()));
        self.item(call).await
    }

    pub(crate) async fn item(&self, call: Call<'_>) -> Result<Item> {
        Item::object(self.call(&call).await?).map_err(|cause| call.failed(cause))
    }

    async fn in_time<T>(&self, exchange: impl Future<Output = Result<T, Cause>>) -> Result<T, Cause> {
        let sent = tokio::time::Instant::now();
        tokio::time::timeout(self.deadline, Box::pin(exchange)).await.unwrap_or_else(|_| {
            if let Some(pool) = self.pool() {
                pool.replace(sent);
            }
            Err(Cause::TimedOut(self.deadline))
        })
    }

    /// A throttled request was not carried out, so it is the one kind that is safe to send again.
    async fn send(&self, call: &Call<'_>) -> Result<Response<Body>, Cause> {
        let mut attempt = 1;
        loop {
            let client = self.pool().ok_or_else(|| Cause::Unreachable(NO_CREDENTIAL.into()))?.client();
            let response = client.send(self.request(call)?).await.map_err(|error| Cause::unreachable(&error))?;
            let code = response.status();
            if code.is_success() {
                return Ok(response);
            }
            let pause = response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
            let body = read(response).await?;
            if code != http::StatusCode::TOO_MANY_REQUESTS || attempt == THROTTLED_ATTEMPTS {
                return Err(Cause::refused(code.as_u16(), &body));
            }
            tokio::time::sleep(backoff::jittered(Duration::from_secs(pause.unwrap_or(1).clamp(1, 4) * 2))).await;
            attempt += 1;
        }
    }

    fn request(&self, call: &Call<'_>) -> Result<Request<Body>, Cause> {
        let mut request = Request::builder()
            .method(call.method.clone())
            .uri(call.path.uri().map_err(Cause::Malformed)?)
            .header(header::ACCEPT, call.accept)
            .header(header::USER_AGENT, USER_AGENT);
        if let Some(user) = &self.user {
            request = request.header("impersonate-user", user);
        }
        match &call.body {
            Some((type_, content)) => request.header(header::CONTENT_TYPE, *type_).body(content.clone().into()),
            None => request.body(Body::empty()),
        }
        .map_err(Cause::malformed)
    }
}

fn encode(object: &impl Serialize) -> Result<String, Cause> {
    serde_json::to_string(object).map_err(Cause::malformed)
}

async fn read(response: Response<Body>) -> Result<Bytes, Cause> {
    response.into_body().collect_bytes().await.map_err(|error| Cause::unreachable(&error))
}

pub(crate) fn absent_if_not_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}
