//! How closely a record follows its native slice, and what a large namespace costs.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use kube::{
    api::{ApiResource, DynamicObject, GroupVersionKind},
    runtime::{WatchStreamExt, watcher},
};
use pennant_testbed::{
    Cluster, Role, block_on,
    figures::{Figure, Samples, Scale},
    runtime,
    vcluster::{Tenant, bridge, running, start_host},
};
use serde_json::json;

const NAMESPACE: &str = "vcluster";
const PATIENCE: Duration = Duration::from_secs(60);

fn address(ordinal: usize) -> String {
    format!("10.1.{}.{}", ordinal / 250, ordinal % 250 + 1)
}

pub fn run(scale: Scale) {
    let pods = scale.pick(2000, 150);
    let changes = scale.pick(200, 10);
    let host = start_host();
    host.create_namespace(NAMESPACE);
    let tenant = Tenant::of(NAMESPACE);
    let collection = host.path("pods", NAMESPACE, "");
    let status_path = |ordinal| format!("{collection}/{}/status", tenant.host_name(&format!("web-{ordinal}")));
    let report = async |ordinal, ready| {
        let status = running(&[&address(ordinal)], ready);
        host.request_async("PATCH", &status_path(ordinal), Some(("application/merge-patch+json", &status)))
            .await
            .unwrap();
    };
    block_on(stream::iter(0..pods).for_each_concurrent(16, async |ordinal| {
        let pod = tenant.replica("web", ordinal, Some("web"));
        host.request_async("POST", &collection, Some(("application/json", &pod))).await.unwrap();
        report(ordinal, true).await;
    }));
    host.create(&tenant.service("web", "web"));
    host.create(&bridge(NAMESPACE, "pods", ""));
    let operator = host.run(Role::Dns, &[]);
    let published =
        |count: usize| host.wait_for("dnsbridge", NAMESPACE, "pods", |bridge| bridge["status"]["published"] == count);
    published(pods);

    let slices = follow_slices(&host);
    let mark = host.audit_mark();
    let mut native = Samples::default();
    let mut companion = Samples::default();
    for change in 0..changes {
        let ordinal = change * (pods / changes);
        let started = Instant::now();
        block_on(report(ordinal, false));
        let seen = |is_companion| loop {
            let change = slices.recv_timeout(PATIENCE).expect("a slice to change");
            if change.is_companion == is_companion && change.unready.contains(&address(ordinal)) {
                return change.seen_at;
            }
        };
        let native_at = seen(false);
        native.push(native_at - started);
        companion.push(seen(true) - native_at);
        published(pods - change - 1);
    }
    let writes = host.pennant_writes_since(mark).iter().filter(|write| write.resource == "endpointslices").count();

    Figure::time("native slice to companion, p50", companion.median())
        .against("pod to native slice", native.median())
        .print();
    Figure::time("native slice to companion, p99", companion.percentile(99)).at_most(100.0).print();
    Figure::mebibytes(&format!("peak memory with {pods} pods"), operator.peak_rss()).at_most(32.0).print();
    Figure::new("slices written for one pod's change", writes as f64 / changes as f64, "writes").at_most(1.0).print();
}

struct SliceChange {
    seen_at: Instant,
    is_companion: bool,
    /// The addresses that are not ready.
    unready: Vec<String>,
}

fn follow_slices(host: &Cluster) -> std::sync::mpsc::Receiver<SliceChange> {
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("discovery.k8s.io", "v1", "EndpointSlice"));
    let api = kube::Api::<DynamicObject>::namespaced_with(host.client(), NAMESPACE, &kind);
    let (sender, changes) = std::sync::mpsc::channel();
    runtime().spawn(async move {
        let mut slices = watcher(api, watcher::Config::default()).applied_objects().boxed();
        while let Some(Ok(slice)) = slices.next().await {
            let seen_at = Instant::now();
            let endpoints = slice.data["endpoints"].as_array().into_iter().flatten();
            let unready = endpoints.filter(|endpoint| endpoint["conditions"]["ready"] == json!(false));
            let unready = unready.filter_map(|endpoint| endpoint["addresses"][0].as_str().map(str::to_owned)).collect();
            let is_companion = slice.metadata.name.is_some_and(|name| name.ends_with(".pennant-dns"));
            if sender.send(SliceChange { seen_at, is_companion, unready }).is_err() {
                return;
            }
        }
    });
    changes.recv_timeout(PATIENCE).expect("the watch to start");
    changes
}
