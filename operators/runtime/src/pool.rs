//! The connections to one API server, which are replaced together when one of them goes silent.
//!
//! A NAT or load balancer that forgets its table leaves every connection open and dead. A call notices that by its
//! deadline, but a watch looks merely quiet, and each idle connection would cost another call its deadline.

use std::time::Duration;

use kube::{Client, Config};
use tokio::{sync::watch, time::Instant};

use crate::connector::Connector;

const CONNECT_DEADLINE: Duration = Duration::from_secs(10);

pub(crate) struct Pool {
    connector: Connector,
    /// The client, and when it was made.
    current: watch::Sender<(Client, Instant)>,
}

impl Pool {
    pub fn new(mut config: Config) -> kube::Result<Self> {
        // Deadlines and retries are set per call; kube's own would hide an outage for minutes.
        config.default_retry = false;
        config.connect_timeout = Some(CONNECT_DEADLINE);
        config.read_timeout = None;
        let connector = Connector::new(config)?;
        Ok(Self { current: watch::Sender::new((connector.client()?, Instant::now())), connector })
    }

    pub fn client(&self) -> Client {
        self.current.borrow().0.clone()
    }

    /// Starts over with new connections, unless that has happened since the silent call was `sent`.
    pub fn replace(&self, sent: Instant) {
        let is_due = self.current.borrow().1 <= sent;
        if is_due && let Ok(client) = self.connector.client() {
            self.current.send_replace((client, Instant::now()));
        }
    }

    /// Completes when the connections in use now have been replaced.
    pub fn replaced(&self) -> impl Future<Output = ()> + Send + use<> {
        next_change(self.current.subscribe())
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
