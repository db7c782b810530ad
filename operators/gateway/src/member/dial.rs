//! Opens tunnels until the agent has one to each replica of the gateway. It cannot choose which one a dial reaches.

use std::{collections::HashMap, time::Duration};

use bytes::Bytes;
use http::{Method, Request, StatusCode};
use hyper::upgrade::Upgraded;
use pennant_api::gateway::TunnelState;
use pennant_runtime::{Cluster, Membership, TunnelLink, backoff, error::Cause, kinds, text};
use tokio::{
    sync::watch,
    task::{AbortHandle, JoinSet},
    time::Instant,
};

use super::{relay::Relay, serve};
use crate::{headers, tunnel};

const DEADLINE: Duration = Duration::from_secs(10);
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);
/// So many dials in a row may reach the wrong replica by chance. After that, the missing one is probably gone.
const QUICK_DIALS: u32 = 8;
/// A tunnel that ends sooner counts as a failure, so that one which is closed at once is not opened without pause.
const SETTLED: Duration = Duration::from_secs(10);

pub struct Dialler<'a> {
    hub: &'a Cluster,
    membership: &'a Membership,
    relay: Relay,
    link: &'a TunnelLink,
    /// By replica.
    held: HashMap<String, AbortHandle>,
    /// Each returns how long it lasted.
    tunnels: JoinSet<Duration>,
    /// The replicas that the gateway last named.
    replicas: watch::Sender<Vec<String>>,
    failures: u32,
    /// Dials that reached a replica which is held.
    repeats: u32,
}

enum Dialled {
    Open { replica: String, connection: Upgraded },
    Held,
}

impl<'a> Dialler<'a> {
    pub fn new(hub: &'a Cluster, membership: &'a Membership, relay: Relay, link: &'a TunnelLink) -> Self {
        let (held, tunnels, replicas) = Default::default();
        Self { hub, membership, relay, link, held, tunnels, replicas, failures: 0, repeats: 0 }
    }

    pub async fn run(mut self) {
        let mut replicas = self.replicas.subscribe();
        loop {
            let is_complete = !self.held.is_empty() && replicas.borrow().iter().all(|id| self.held.contains_key(id));
            let has_tried_enough = self.repeats + self.failures >= QUICK_DIALS && !self.held.is_empty();
            let is_named = !replicas.borrow().is_empty();
            if (is_complete && is_named || has_tried_enough) && self.link.set_state(TunnelState::Open) {
                tracing::info!(level = %self.relay.level, "the tunnel to the gateway is open");
            }
            let pause = backoff::after(self.failures + self.repeats.saturating_sub(QUICK_DIALS), LONGEST_BACKOFF);
            tokio::select! {
                Some(ended) = self.tunnels.join_next() => self.note_end(ended.ok()),
                _ = replicas.changed() => self.repeats = 0,
                () = tokio::time::sleep(pause), if !is_complete => self.dial_once().await,
            }
        }
    }

    /// `lasted` is `None` for a tunnel that was replaced.
    fn note_end(&mut self, lasted: Option<Duration>) {
        self.held.retain(|_, tunnel| !tunnel.is_finished());
        self.repeats = 0;
        self.failures = if lasted.is_some_and(|lasted| lasted >= SETTLED) { 0 } else { self.failures + 1 };
        if self.held.is_empty() {
            self.replicas.send_replace(Vec::new());
            self.link.set_state(TunnelState::Closed);
        }
    }

    async fn dial_once(&mut self) {
        let dialled = tokio::time::timeout(DEADLINE, self.dial()).await.unwrap_or(Err(Cause::TimedOut(DEADLINE)));
        match dialled {
            Ok(Dialled::Open { replica, connection }) => self.hold(replica, connection),
            Ok(Dialled::Held) => self.repeats += 1,
            Err(cause) => {
                self.failures += 1;
                let why = explain(&cause);
                if self.held.is_empty() && self.link.set_state(TunnelState::Failed(why.clone())) {
                    tracing::warn!("cannot open a tunnel to the gateway: {why}");
                }
            }
        }
    }

    fn hold(&mut self, replica: String, connection: Upgraded) {
        let serving = serve::serve(connection, self.relay.clone(), self.replicas.clone());
        let tunnel = self.tunnels.spawn(async {
            let opened = Instant::now();
            serving.await;
            opened.elapsed()
        });
        if let Some(replaced) = self.held.insert(replica, tunnel) {
            replaced.abort();
        }
        // The gateway is back, so the other replicas need not wait out the back-off.
        self.failures = self.failures.min(2);
        self.repeats = 0;
    }

    async fn dial(&self) -> Result<Dialled, Cause> {
        let held: Vec<_> = self.held.keys().map(String::as_str).collect();
        let path = kinds::GATEWAY_TUNNEL.named(&self.membership.namespace, &self.membership.name).join("proxy");
        let path = path.param(tunnel::LEVEL_PARAMETER, self.relay.level).param(tunnel::HELD_PARAMETER, held.join(","));
        let request = Request::builder().method(Method::POST).uri(path.uri().map_err(Cause::Malformed)?);
        let mut request = request.body(Bytes::new()).map_err(|error| Cause::Malformed(error.to_string()))?;
        headers::set_upgrade(request.headers_mut(), tunnel::PROTOCOL);

        let response = self.hub.relay(request).await?;
        match response.status() {
            StatusCode::SWITCHING_PROTOCOLS => {
                let replica = headers::entries(response.headers(), tunnel::REPLICA_HEADER).collect();
                let upgraded = hyper::upgrade::on(response).await;
                Ok(Dialled::Open {
                    replica,
                    connection: upgraded.map_err(|error| Cause::Unreachable(error.to_string()))?,
                })
            }
            StatusCode::CONFLICT => Ok(Dialled::Held),
            code => Err(Cause::refused(code.as_u16(), &response.into_body().collect_bytes().await.unwrap_or_default())),
        }
    }
}

/// The words must not change from one attempt to the next, since each change is a write of the registration's status.
fn explain(cause: &Cause) -> String {
    match cause {
        Cause::Refused(status) if status.code == 404 => {
            "the hub has no gateway; set its chart's value gateway.enabled, or apply config/gateway".into()
        }
        Cause::Refused(status) if status.code >= 500 => {
            "the hub's API server does not reach the gateway; see the pods pennant-gateway in pennant-system".into()
        }
        other => text::bounded(&other.to_string(), 400),
    }
}
