//! A simulated member's join and heartbeat.

use std::time::{Duration, Instant};

use chrono::{SecondsFormat, Utc};
use pennant_api::{
    names::member_namespace,
    registration::{
        lease::{CLAIM_PREFIX, FullReport, ORDERS, REPORT, Report},
        names::{HEARTBEAT_LEASE, JOIN_LEASE},
    },
};
use pennant_runtime::{Cluster, Path, Task, kinds};
use serde_json::{Value, json};

use crate::wait;

const RENEWAL: Duration = Duration::from_secs(10);

fn lease(member: &str, name: &str) -> Path {
    kinds::LEASE.named(&member_namespace(member), name)
}

/// Registers, claims the name, and reports once the hub has accepted it.
pub async fn join(hub: &Cluster, name: &str, registration: &Value) {
    let id = format!("simulated-{name}");
    hub.apply(&kinds::REGISTRATION.named("", name), registration).await.expect("a registration");
    let claim = json!({"metadata": {"annotations": {format!("{CLAIM_PREFIX}{id}"): ""}}});
    until(name, async || hub.merge_patch(&lease(name, JOIN_LEASE), &claim).await.ok()).await;
    until(name, async || {
        let lease: Value = hub.get(&lease(name, HEARTBEAT_LEASE)).await.ok()??.decode().ok()?;
        lease["metadata"]["annotations"].get(ORDERS).map(drop)
    })
    .await;
    let report = Report {
        id,
        kubernetes_version: Some("v1.34.0".into()),
        agent_version: Some(env!("CARGO_PKG_VERSION").into()),
        ..Report::default()
    };
    let report = json!({"metadata": {"annotations": {REPORT: json!(FullReport::new(report)).to_string()}}});
    until(name, async || hub.merge_patch(&lease(name, HEARTBEAT_LEASE), &report).await.ok()).await;
}

async fn until<T>(member: &str, attempt: impl AsyncFn() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        tokio::time::sleep((started.elapsed() / 2).clamp(Duration::from_millis(100), Duration::from_secs(1))).await;
        match attempt().await {
            Some(value) => return value,
            None => assert!(started.elapsed() < wait::deadline(), "the hub did not let {member} join"),
        }
    }
}

pub fn heartbeat(hub: &Cluster, name: &str) -> Task {
    let hub = hub.clone();
    let path = lease(name, HEARTBEAT_LEASE);
    Task::spawn(async move {
        // Members that joined together must not renew together for ever.
        let mut pause = RENEWAL.mul_f64(fastrand::f64());
        loop {
            let renewal = json!({"spec": {"renewTime": Utc::now().to_rfc3339_opts(SecondsFormat::Micros, true)}});
            hub.merge_patch(&path, &renewal).await.ok();
            tokio::time::sleep(std::mem::replace(&mut pause, RENEWAL)).await;
        }
    })
}
