//! A simulated member's join and heartbeat.

use std::time::{Duration, Instant};

use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::{SecondsFormat, Utc};
use pennant_api::{
    names::{join_namespace, member_namespace},
    registration::{
        lease::{CLAIM_PREFIX, FullOrders, FullReport, HeartbeatPeriod, ORDERS, REPORT, Report},
        names::{HEARTBEAT_LEASE, JOIN_LEASE},
    },
};
use pennant_runtime::{Cluster, Item, Metadata, Path, Task, kinds};
use serde_json::{Value, json};

fn lease(member: &str, name: &str) -> Path {
    kinds::LEASE.named(&member_namespace(member), name)
}

fn cluster_id(name: &str) -> String {
    format!("simulated-{name}")
}

/// What a site of this name would ask, with a key to which nobody has the private half.
pub fn join_request(token: &str, name: &str) -> Value {
    let key: Vec<_> = std::iter::repeat_with(|| fastrand::u8(..)).take(32).collect();
    json!({
        "apiVersion": "pennant.dev/v1alpha1",
        "kind": "JoinRequest",
        "metadata": {"namespace": join_namespace(token), "generateName": "site-"},
        "spec": {"name": name, "clusterID": cluster_id(name), "publicKey": BASE64_STANDARD.encode(key)},
    })
}

/// Returns once the hub has answered with a credential.
pub async fn ask(hub: &Cluster, token: &str, name: &str, patience: Duration) {
    let namespace = join_namespace(token);
    let request = hub.create(&kinds::JOIN_REQUEST.within(&namespace), &join_request(token, name)).await;
    let path = kinds::JOIN_REQUEST.named(&namespace, &request.expect("a request").key.name);
    until(name, patience, async || {
        hub.get(&path).await.ok()??.decode::<Value>().ok()?["status"].get("credential").map(drop)
    })
    .await;
}

/// Claims the name of a registration, and reports once the hub has accepted it.
pub async fn join(hub: &Cluster, name: &str, patience: Duration) {
    let id = cluster_id(name);
    let claim = json!({"metadata": {"annotations": {format!("{CLAIM_PREFIX}{id}"): ""}}});
    until(name, patience, async || hub.merge_patch(&lease(name, JOIN_LEASE), &claim).await.ok()).await;
    let period =
        until(name, patience, async || ordered_period(&hub.get(&lease(name, HEARTBEAT_LEASE)).await.ok()??)).await;
    let report = Report {
        id,
        kubernetes_version: Some("v1.34.0".into()),
        agent_version: Some(env!("CARGO_PKG_VERSION").into()),
        ..Report::default()
    };
    let mut report = FullReport::new(report);
    report.heartbeat = period;
    let report = json!({"metadata": {"annotations": {REPORT: json!(report).to_string()}}});
    until(name, patience, async || hub.merge_patch(&lease(name, HEARTBEAT_LEASE), &report).await.ok()).await;
}

fn ordered_period(lease: &Item) -> Option<HeartbeatPeriod> {
    let orders: FullOrders = serde_json::from_str(Metadata::of(lease).ok()?.annotations.get(ORDERS)?).ok()?;
    Some(orders.heartbeat)
}

async fn until<T>(member: &str, patience: Duration, attempt: impl AsyncFn() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        tokio::time::sleep((started.elapsed() / 2).clamp(Duration::from_millis(100), Duration::from_secs(1))).await;
        match attempt().await {
            Some(value) => return value,
            None => assert!(started.elapsed() < patience, "the hub did not let {member} join"),
        }
    }
}

pub fn heartbeat(hub: &Cluster, name: &str) -> Task {
    let hub = hub.clone();
    let path = lease(name, HEARTBEAT_LEASE);
    Task::spawn(async move {
        // Members that joined together must not renew together for ever.
        let mut share = fastrand::f64();
        loop {
            let renewal = json!({"spec": {"renewTime": Utc::now().to_rfc3339_opts(SecondsFormat::Micros, true)}});
            let lease = hub.merge_patch(&path, &renewal).await.ok();
            let period = lease.as_ref().and_then(ordered_period).unwrap_or_default();
            tokio::time::sleep(period.get().mul_f64(std::mem::replace(&mut share, 1.0))).await;
        }
    })
}
