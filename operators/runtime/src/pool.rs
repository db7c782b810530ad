//! The connections to one API server, which are replaced together when one of them goes silent.
//!
//! A NAT or load balancer that forgets its table leaves every connection open and dead. A call notices that by its
//! deadline, but a watch looks merely quiet, and each idle connection would cost another call its deadline.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use kube::{Client, Config};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::connector::{Connector, Protocol};

const CONNECT_DEADLINE: Duration = Duration::from_secs(10);

pub(crate) struct Pool {
    connector: Arc<Connector>,
    /// The client, and when it was made.
    current: Mutex<(Client, Instant)>,
    /// When the latest call was sent that has gone unanswered.
    silent_since: watch::Sender<Instant>,
}

impl Pool {
    pub fn new(mut config: Config, protocol: Protocol) -> kube::Result<Self> {
        // Deadlines and retries are set per call; kube's own would hide an outage for minutes.
        config.default_retry = false;
        config.connect_timeout = Some(CONNECT_DEADLINE);
        config.read_timeout = None;
        Self::of(Arc::new(Connector::new(config, protocol)?))
    }

    fn of(connector: Arc<Connector>) -> kube::Result<Self> {
        let current = Mutex::new((connector.client()?, Instant::now()));
        Ok(Self { connector, current, silent_since: watch::Sender::new(Instant::now()) })
    }

    pub fn client(&self) -> Client {
        self.current.lock().0.clone()
    }

    /// Another pool for the same server, with no connection yet.
    pub fn anew(&self) -> kube::Result<Self> {
        Self::of(self.connector.clone())
    }

    /// Starts over with new connections, unless that has happened since the silent call was `sent`.
    pub fn replace(&self, sent: Instant) {
        let is_due = self.current.lock().1 <= sent;
        if is_due && let Ok(client) = self.connector.client() {
            *self.current.lock() = (client, Instant::now());
        }
        // Also without a replacement: a busy watch may have heard its last after the first such call was sent.
        self.silent_since.send_modify(|since| *since = sent.max(*since));
    }

    /// Completes when a call has gone unanswered, with the time since which the connections may have been silent.
    pub async fn fell_silent(&self) -> Instant {
        next_change(self.silent_since.subscribe()).await;
        *self.silent_since.borrow()
    }
}

/// Completes at the next change, and never if there can be none.
pub(crate) fn next_change<T>(mut value: watch::Receiver<T>) -> impl Future<Output = ()> {
    value.mark_unchanged();
    async move {
        if value.changed().await.is_err() {
            std::future::pending().await
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_later_call_on_the_replaced_connections_moves_the_silence_on() {
        let pool = Pool::new(Config::new("http://127.0.0.1:1".parse().unwrap()), Protocol::Http1).unwrap();
        let first = Instant::now();
        let later = Instant::now();
        pool.replace(first);

        let mut silence = std::pin::pin!(pool.fell_silent());
        assert_eq!(silence.as_mut().now_or_never(), None);
        pool.replace(later);
        assert_eq!(silence.now_or_never(), Some(later));
    }
}
