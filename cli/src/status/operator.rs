//! Tells from its Lease whether a hub operator runs.

use std::time::Duration;

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    jiff::{SignedDuration, Timestamp},
};
use pennant_api::names::HUB_NAMESPACE;
use pennant_runtime::{Cluster, Result, kinds};

use crate::hub::LEASE;

pub const NOT_RUNNING: &str =
    "The hub operator is not running, so what follows may be out of date. See `kubectl -n pennant-system get pods`.";

/// A leader that has not renewed its Lease for this long has stopped.
const LEASE_LIFE: SignedDuration = SignedDuration::from_secs(15);
/// A leader renews every 3 s.
const SECOND_LOOK: Duration = Duration::from_secs(4);

pub async fn is_running(hub: &Cluster) -> Result<bool> {
    let Some(first) = held_lease(hub).await? else { return Ok(false) };
    if first.renew_time.as_ref().is_some_and(|renewed| Timestamp::now().duration_since(renewed.0).abs() < LEASE_LIFE) {
        return Ok(true);
    }
    // This machine's clock may be wrong.
    tokio::time::sleep(SECOND_LOOK).await;
    Ok(held_lease(hub).await?.is_some_and(|second| second != first))
}

async fn held_lease(hub: &Cluster) -> Result<Option<LeaseSpec>> {
    let Some(lease) = hub.get(&kinds::LEASE.named(HUB_NAMESPACE, LEASE)).await? else { return Ok(None) };
    let is_held = |spec: &LeaseSpec| spec.holder_identity.as_ref().is_some_and(|holder| !holder.is_empty());
    Ok(lease.decode::<Lease>()?.spec.filter(is_held))
}
