//! Sends requests to one API server, each with a deadline.

use std::{
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

use bytes::Bytes;
use http::{HeaderValue, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Collected, Limited};
use kube::client::Body;
use pennant_api::metric;
use prometheus_client::metrics::family::Family;
use tokio::sync::watch;

use crate::{
    error::Cause,
    metrics::{self, Counter},
    pool::Pool,
};

const DEADLINE: Duration = Duration::from_secs(30);
const THROTTLED_ATTEMPTS: u32 = 3;
/// Up to this much is added to a pause, so that processes which were throttled together do not return together.
const THROTTLED_SPREAD: Duration = Duration::from_secs(1);
const USER_AGENT: HeaderValue = HeaderValue::from_static(concat!("pennant/", env!("CARGO_PKG_VERSION")));
pub(crate) const NO_CREDENTIAL: &str = "no credential yet";

static REQUESTS: LazyLock<Family<[(&str, String); 2], Counter>> =
    LazyLock::new(|| metrics::serve(&metric::API_REQUESTS, Family::default()));

#[derive(Clone)]
pub(crate) struct Transport {
    /// Empty while an agent has no credential for its hub.
    pub pool: watch::Receiver<Option<Arc<Pool>>>,
    /// The user to impersonate.
    pub user: Option<HeaderValue>,
    pub deadline: Duration,
    /// The most bytes of an answer that is read whole.
    pub largest_answer: usize,
}

/// What is done with a successful answer, given [`Transport::largest_answer`].
type Take<F> = fn(Response<Body>, usize) -> F;

enum Attempt<T> {
    Answered(T),
    Throttled { pause: Duration, refusal: Cause },
}

impl Transport {
    pub fn new(pool: watch::Receiver<Option<Arc<Pool>>>) -> Self {
        Self { pool, user: None, deadline: DEADLINE, largest_answer: usize::MAX }
    }

    pub fn pool(&self) -> Option<Arc<Pool>> {
        self.pool.borrow().clone()
    }

    /// Sends a request and reads the whole answer. Anything but a success is an error.
    pub async fn call(&self, request: Request<Bytes>) -> Result<Bytes, Cause> {
        self.past_throttling(request, read).await
    }

    /// Sends a request and leaves the answer to be streamed.
    pub async fn open(&self, request: Request<Bytes>) -> Result<Body, Cause> {
        self.past_throttling(request, |response, _| async { Ok(response.into_body()) }).await
    }

    /// A throttled request was not carried out, so it is the one kind that is safe to send again. Each attempt has the
    /// whole deadline, since a server that asks for a pause is not a silent one.
    async fn past_throttling<T, F>(&self, request: Request<Bytes>, take: Take<F>) -> Result<T, Cause>
    where
        F: Future<Output = Result<T, Cause>>,
    {
        let mut attempts = 1;
        loop {
            let pause = match self.within_deadline(self.attempt(request.clone(), take)).await? {
                Attempt::Answered(answer) => return Ok(answer),
                // A caller that cannot wait so long, such as a leader with its Lease, decides for itself.
                Attempt::Throttled { pause, refusal } if pause >= self.deadline || attempts == THROTTLED_ATTEMPTS => {
                    return Err(refusal);
                }
                Attempt::Throttled { pause, .. } => pause,
            };
            tokio::time::sleep(pause + THROTTLED_SPREAD.mul_f64(fastrand::f64())).await;
            attempts += 1;
        }
    }

    async fn within_deadline<T>(&self, exchange: impl Future<Output = Result<T, Cause>>) -> Result<T, Cause> {
        let sent = Instant::now();
        if let Ok(answer) = tokio::time::timeout(self.deadline, Box::pin(exchange)).await {
            return answer;
        }
        if let Some(pool) = self.pool() {
            pool.replace(sent);
        }
        Err(Cause::TimedOut(self.deadline))
    }

    async fn attempt<T, F>(&self, request: Request<Bytes>, take: Take<F>) -> Result<Attempt<T>, Cause>
    where
        F: Future<Output = Result<T, Cause>>,
    {
        let response = self.send(request).await?;
        let status = response.status();
        if status.is_success() {
            return take(response, self.largest_answer).await.map(Attempt::Answered);
        }
        let pause = retry_after(&response);
        let refusal = Cause::refused(status.as_u16(), &read(response, self.largest_answer).await?);
        if status == StatusCode::TOO_MANY_REQUESTS { Ok(Attempt::Throttled { pause, refusal }) } else { Err(refusal) }
    }

    /// Sends a request once, with no deadline, and returns the answer whatever its status.
    pub async fn send(&self, mut request: Request<Bytes>) -> Result<Response<Body>, Cause> {
        let pool = self.pool().ok_or_else(|| Cause::Unreachable(NO_CREDENTIAL.into()))?;
        request.headers_mut().insert(header::USER_AGENT, USER_AGENT);
        if let Some(user) = &self.user {
            request.headers_mut().insert("impersonate-user", user.clone());
        }
        let method = request.method().to_string();
        let response = pool.client().send(request.map(Body::from)).await;
        let code = response.as_ref().map_or("none".into(), |response| response.status().as_str().to_owned());
        REQUESTS.get_or_create(&[("method", method), ("code", code)]).inc();
        response.map_err(|error| Cause::unreachable(&error))
    }
}

fn retry_after(response: &Response<Body>) -> Duration {
    let seconds = response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    Duration::from_secs(seconds.unwrap_or(1).max(1))
}

async fn read(response: Response<Body>, limit: usize) -> Result<Bytes, Cause> {
    let collected = Limited::new(response.into_body(), limit).collect().await;
    collected.map(Collected::to_bytes).map_err(|error| match error.downcast_ref() {
        Some(error) => Cause::unreachable(error),
        None => Cause::Malformed(format!("the answer is longer than {limit} bytes")),
    })
}
