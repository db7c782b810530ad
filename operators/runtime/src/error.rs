//! A failed call to an API server: what was attempted, and why it failed.

use std::time::Duration;

use kube::core::Status;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{operation}: {cause}")]
pub struct Error {
    /// The method and path of the request.
    pub operation: String,
    pub cause: Cause,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Cause {
    /// The API server answered with an error.
    #[error("{}", crate::go_values::removed(&.0.message))]
    Refused(Box<Status>),
    /// Name resolution, the connection or TLS failed. A write may have happened all the same.
    #[error("{0}")]
    Unreachable(String),
    /// A write may have happened all the same.
    #[error("no answer within {} s", .0.as_secs())]
    TimedOut(Duration),
    /// The request could not be written, or the answer could not be read.
    #[error("{0}")]
    Malformed(String),
}

impl Error {
    pub fn new(operation: impl Into<String>, cause: Cause) -> Self {
        Self { operation: operation.into(), cause }
    }

    /// The API server's answer, if it gave one.
    pub fn status(&self) -> Option<&Status> {
        match &self.cause {
            Cause::Refused(status) => Some(status),
            _ => None,
        }
    }

    /// The HTTP status, if the API server answered.
    pub fn code(&self) -> Option<u16> {
        self.status().map(|status| status.code)
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    /// A precondition failed, or the object to create exists.
    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    pub fn is_forbidden(&self) -> bool {
        self.code() == Some(403)
    }
}

impl Cause {
    /// Reads an error answer. Proxies in front of an API server answer with text or HTML instead of a `Status`.
    pub fn refused(code: u16, body: &[u8]) -> Self {
        let mut status = serde_json::from_slice::<Status>(body).unwrap_or_default();
        if status.message.is_empty() {
            status.message =
                format!("HTTP {code}: {}", crate::text::bounded(String::from_utf8_lossy(body).trim(), 200));
        }
        if status.code == 0 {
            status.code = code;
        }
        Self::Refused(Box::new(status))
    }

    /// Keeps the whole chain of causes, since only the last one says "connection refused" or "unknown issuer".
    pub(crate) fn unreachable(error: &kube::Error) -> Self {
        let mut text = String::new();
        let mut next: Option<&dyn std::error::Error> = std::error::Error::source(error).or(Some(error));
        while let Some(error) = next {
            // The TLS library's words for this come with a link to its manual.
            let words = error.to_string();
            let part = if words.contains("close_notify") { "the connection was closed".into() } else { words };
            if !text.contains(&part) && !part.starts_with("client error (") {
                text = if text.is_empty() { part } else { format!("{text}: {part}") };
            }
            next = error.source();
        }
        Self::Unreachable(if text.is_empty() { error.to_string() } else { text })
    }

    pub(crate) fn malformed(error: impl std::fmt::Display) -> Self {
        Self::Malformed(error.to_string())
    }
}
