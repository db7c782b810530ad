//! Reads a server's answer within bounds of size, time and memory.

use bytes::Bytes;
use http::{HeaderName, Response};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::sync::Semaphore;

use super::{
    address::Address,
    connection::SILENCE,
    failure::{Failure, root_cause},
};

/// Nearly every chart is smaller, and so never waits for another download.
const LARGE_BYTES: usize = 2 << 20;
static LARGE_DOWNLOADS: Semaphore = Semaphore::const_new(4);

pub(super) struct Answer {
    /// The address that was asked for, which stays the same where a redirect's does not.
    pub asked: Address,
    /// The address that answered.
    pub from: Address,
    pub response: Response<Incoming>,
}

impl Answer {
    pub fn header(&self, name: HeaderName) -> &str {
        self.response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// Fails if the server has announced more than `limit` bytes, or if so many have been `received`.
    pub fn check_size(&self, received: usize, limit: usize) -> Result<(), Failure> {
        if self.response.body().size_hint().lower().saturating_add(received as u64) <= limit as u64 {
            return Ok(());
        }
        Err(Failure::Invalid(format!("{} is larger than {} MiB, the most that is read", self.asked, limit >> 20)))
    }

    /// `None` at the end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Failure> {
        let cause = match tokio::time::timeout(SILENCE, self.response.body_mut().frame()).await {
            Ok(None) => return Ok(None),
            Ok(Some(Ok(frame))) => return Ok(Some(frame.into_data().unwrap_or_default())),
            Ok(Some(Err(error))) => root_cause(&error),
            Err(_) => format!("nothing arrived for {} s", SILENCE.as_secs()),
        };
        Err(Failure::Unreachable(format!("the download of {} broke off: {cause}", self.asked)))
    }

    pub async fn bytes(mut self, limit: usize) -> Result<Vec<u8>, Failure> {
        let mut bytes = Vec::new();
        let mut turn = None;
        loop {
            self.check_size(bytes.len(), limit)?;
            if bytes.len() > LARGE_BYTES && turn.is_none() {
                turn = LARGE_DOWNLOADS.acquire().await.ok();
            }
            match self.chunk().await? {
                Some(chunk) => bytes.extend_from_slice(&chunk),
                None => return Ok(bytes),
            }
        }
    }
}
