//! The Lease that lets one replica of a process act at a time.

use std::{sync::LazyLock, time::Duration};

use futures::StreamExt;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use kube::api::ObjectMeta;
use pennant_api::metric;
use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use crate::{Cluster, Error, Item, Key, Result, Watch, backoff, kinds::LEASE, metrics, readiness, watch::Event};

/// How long a Lease must stay unchanged, by the observer's own clock, before it may be taken.
const LEASE_LIFE: Duration = Duration::from_secs(15);
/// A leader that has not renewed for this long stops, ahead of anyone taking over.
const RENEW_DEADLINE: Duration = Duration::from_secs(13);
const RENEW_EVERY: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_secs(1);
const CALL_DEADLINE: Duration = Duration::from_secs(4);
const CHECK: &str = "lease";

static LEADING: LazyLock<metrics::Gauge> = LazyLock::new(|| metrics::serve(&metric::LEADER, Default::default()));

#[derive(Debug, thiserror::Error)]
pub enum Lost {
    #[error("lost the Lease {0} to {1}")]
    Taken(Key, String),
    #[error("could not renew the Lease {0} for {seconds} s: {1}", seconds = RENEW_DEADLINE.as_secs())]
    Expired(Key, String),
}

pub struct Candidate {
    cluster: Cluster,
    key: Key,
    identity: String,
    /// The Lease as last seen, whose `resourceVersion` guards the next write.
    lease: Option<Lease>,
    /// When the last successful write was sent.
    renewed: Instant,
}

impl Candidate {
    pub fn new(cluster: &Cluster, key: Key) -> Self {
        LEADING.set(0);
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "pennant".into());
        let identity = format!("{host}_{:016x}", fastrand::u64(..));
        Self { cluster: cluster.with_deadline(CALL_DEADLINE), key, identity, lease: None, renewed: Instant::now() }
    }

    /// Waits until this process leads. The Lease is watched, so one that is given up is taken at once.
    pub async fn acquire(&mut self) {
        let mut events = Watch::new(&self.cluster, LEASE.within(&self.key.namespace).only(&self.key.name)).events();
        let mut free_at = None;
        loop {
            tokio::select! {
                biased;
                Some(event) = events.next() => self.observe(event, &mut free_at),
                () = sleep_until(free_at.unwrap_or_else(Instant::now)), if free_at.is_some() => {
                    match self.claim().await {
                        Ok(()) => break,
                        Err(error) if error.is_conflict() => {}
                        Err(error) => unready(&error),
                    }
                    free_at = Some(Instant::now() + backoff::jittered(RETRY));
                }
            }
        }
        readiness::passed(CHECK);
        LEADING.set(1);
        tracing::info!(lease = %self.key, identity = self.identity, "leading");
    }

    fn observe(&mut self, event: Event, free_at: &mut Option<Instant>) {
        match event {
            Event::Applied(item) => {
                let lease = item.decode().ok();
                if lease != self.lease {
                    self.lease = lease;
                    *free_at = Some(Instant::now() + self.rival().map_or(Duration::ZERO, |_| LEASE_LIFE));
                }
            }
            // Its holder may not have noticed yet, so the wait stands.
            Event::Deleted(_) => self.lease = None,
            Event::Synced => {
                readiness::passed(CHECK);
                free_at.get_or_insert_with(Instant::now);
                if let Some(leader) = self.rival() {
                    tracing::info!(lease = %self.key, leader, "standing by");
                }
            }
            Event::Failed(error) => unready(&error),
            Event::Restarted { .. } | Event::Columns(_) => {}
        }
    }

    /// Keeps renewing, and returns only once this process must stop acting.
    pub async fn hold(&mut self) -> Lost {
        loop {
            let mut cause = "the API server did not answer".to_owned();
            let deadline = self.renewed + RENEW_DEADLINE;
            sleep_until(self.renewed + RENEW_EVERY).await;
            match timeout_at(deadline, self.renew(&mut cause)).await {
                Ok(None) => {}
                Ok(Some(rival)) => return Lost::Taken(self.key.clone(), rival),
                Err(_) => return Lost::Expired(self.key.clone(), cause),
            }
        }
    }

    /// Tries until it has renewed, or has found the rival that it returns.
    async fn renew(&mut self, cause: &mut String) -> Option<String> {
        while let Err(error) = self.claim().await {
            *cause = error.cause.to_string();
            // A failed test of the holder is answered with 422.
            if matches!(error.code(), Some(409 | 422))
                && self.reread().await.is_ok()
                && let Some(rival) = self.rival()
            {
                return Some(rival.into());
            }
            sleep(backoff::jittered(RETRY)).await;
        }
        None
    }

    /// Gives the Lease up, if this process holds it. Call it only after the work has stopped.
    pub async fn release(&mut self) -> Result<()> {
        self.reread().await?;
        if self.holder() == Some(&self.identity) {
            self.patch_spec(json!({"holderIdentity": null, "leaseDurationSeconds": 1})).await?;
        }
        Ok(())
    }

    async fn claim(&mut self) -> Result<()> {
        let sent = Instant::now();
        let now = MicroTime(Timestamp::now());
        let written = if self.holder() == Some(&self.identity) {
            // Guarded by the holder and not by the version, so that a renewal whose answer was late spoils no other.
            let renewal = json!([
                {"op": "test", "path": "/spec/holderIdentity", "value": self.identity},
                {"op": "add", "path": "/spec/renewTime", "value": now},
            ]);
            self.cluster.json_patch(&LEASE.named(&self.key.namespace, &self.key.name), &renewal).await
        } else {
            self.take(now).await
        };
        if written.as_ref().is_err_and(Error::is_not_found) {
            self.lease = None;
        }
        self.lease = Some(written?.decode()?);
        self.renewed = sent;
        Ok(())
    }

    async fn take(&self, now: MicroTime) -> Result<Item> {
        let spec = LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: LEASE_LIFE.as_secs().try_into().ok(),
            acquire_time: Some(now.clone()),
            renew_time: Some(now),
            ..LeaseSpec::default()
        };
        if self.lease.is_some() {
            return self.patch_spec(spec).await;
        }
        let metadata = ObjectMeta { name: Some(self.key.name.clone()), ..ObjectMeta::default() };
        self.cluster.create(&LEASE.within(&self.key.namespace), &Lease { metadata, spec: Some(spec) }).await
    }

    /// On condition that the Lease is still as last seen.
    async fn patch_spec(&self, spec: impl serde::Serialize) -> Result<Item> {
        let version = self.lease.as_ref().map(|lease| &lease.metadata.resource_version);
        let patch = json!({"metadata": {"resourceVersion": version}, "spec": spec});
        self.cluster.merge_patch(&LEASE.named(&self.key.namespace, &self.key.name), &patch).await
    }

    async fn reread(&mut self) -> Result<()> {
        let lease = self.cluster.get(&LEASE.named(&self.key.namespace, &self.key.name)).await?;
        self.lease = lease.map(|lease| lease.decode()).transpose()?;
        Ok(())
    }

    fn holder(&self) -> Option<&str> {
        self.lease.as_ref()?.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
    }

    fn rival(&self) -> Option<&str> {
        self.holder().filter(|holder| *holder != self.identity)
    }
}

fn unready(error: &Error) {
    if readiness::failed(CHECK, &error.cause) {
        tracing::error!(%error, "cannot use the leader Lease");
    }
}
