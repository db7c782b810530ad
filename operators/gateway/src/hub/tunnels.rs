//! The tunnels that end at this replica: one for each member, the newest.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
    time::Duration,
};

use bytes::Bytes;
use http_body_util::Full;
use hyper::client::conn::http2::SendRequest;
use parking_lot::Mutex;
use pennant_api::{gateway::Level, metric};
use pennant_runtime::metrics::{self, Gauge};
use tokio::sync::Notify;

static OPEN: LazyLock<Gauge> = LazyLock::new(|| metrics::serve(&metric::GATEWAY_TUNNELS, Gauge::default()));

pub struct Tunnel {
    pub sender: SendRequest<Full<Bytes>>,
    pub level: Level,
    /// Has its keeper check whether it may stay open.
    pub review: Notify,
}

pub struct Tunnels {
    by_member: Mutex<HashMap<String, Arc<Tunnel>>>,
    opened: Notify,
}

impl Default for Tunnels {
    fn default() -> Self {
        OPEN.set(0);
        Self { by_member: Mutex::default(), opened: Notify::new() }
    }
}

impl Tunnels {
    pub fn get(&self, member: &str) -> Option<Arc<Tunnel>> {
        self.by_member.lock().get(member).cloned()
    }

    pub async fn wait_for(&self, member: &str, patience: Duration) -> Option<Arc<Tunnel>> {
        let appears = async {
            loop {
                let opened = self.opened.notified();
                if let Some(tunnel) = self.get(member) {
                    return tunnel;
                }
                opened.await;
            }
        };
        tokio::time::timeout(patience, appears).await.ok()
    }

    pub fn is_newest(&self, member: &str, tunnel: &Arc<Tunnel>) -> bool {
        self.get(member).is_some_and(|newest| Arc::ptr_eq(&newest, tunnel))
    }

    pub fn review(&self, member: &str) {
        if let Some(tunnel) = self.get(member) {
            tunnel.review.notify_one();
        }
    }

    pub fn insert(&self, member: &str, tunnel: Arc<Tunnel>) {
        let mut by_member = self.by_member.lock();
        if let Some(replaced) = by_member.insert(member.to_owned(), tunnel) {
            replaced.review.notify_one();
        }
        OPEN.set(by_member.len() as i64);
        self.opened.notify_waiters();
    }

    pub fn remove(&self, member: &str, tunnel: &Arc<Tunnel>) {
        let mut by_member = self.by_member.lock();
        if by_member.get(member).is_some_and(|newest| Arc::ptr_eq(newest, tunnel)) {
            by_member.remove(member);
        }
        OPEN.set(by_member.len() as i64);
    }
}
