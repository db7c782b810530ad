//! Queries and `pennant get`, against `kubectl get` on all members in parallel.

use std::{ops::Range, thread, time::Duration};

use futures::{StreamExt, future, stream};
use kube::{
    api::{ApiResource, DynamicObject, GroupVersionKind},
    runtime::wait::await_condition,
};
use pennant_testbed::{
    Api, Cluster, Fleet, Member, block_on, condition,
    figures::{Figure, Samples, Scale},
    registration,
};
use serde_json::{Value, json};

use crate::profile::Profile;

const SHOP: &str = "shop";
/// Longer than the least time between two writes of an answer.
const QUIET_SPELL: Duration = Duration::from_millis(2200);

pub fn run(scale: Scale) {
    let pods = scale.pick(5000, 100);
    let rounds = scale.pick(5, 1);
    let own = |name: &str| Cluster::with(name).without_audit();
    let names = ["a", "b", "c"].into_iter().take(scale.pick(3, 1));
    let fleet = names
        .fold(Fleet::with().hub(own("hub")), |fleet, name| fleet.member_with(registration(name, &[]), own(name)))
        .start();
    fleet.hub.create_namespace(SHOP);
    let first = &fleet.members[0];
    let all = pods * fleet.members.len();
    Figure::mebibytes("agent with no query", first.agent.rss()).at_most(20.0).print();
    for member in &fleet.members {
        // Their garbage collector would follow every pod, and take the processor from both sides.
        member.controllers().kill();
        member.create_namespace(SHOP);
        create_pods(member, 0..pods);
    }

    let [mut kubectl, mut tables, mut answer, mut get] = [(); 4].map(|()| Samples::default());
    let mut profiles = Vec::new();
    for round in 0..rounds {
        kubectl.time(|| kubectl_on_all(&fleet, all));
        let name = format!("round-{round}");
        tables.time(|| list_tables(&fleet));
        let before = Profile::of(&fleet);
        answer.time(|| ask(&fleet, &name, json!({"resource": "pods"}), all));
        profiles.push(before.until_now(&fleet));
        fleet.hub.delete("mcq", SHOP, &name);
        get.time(|| pennant_get(&fleet, "pods", all));
    }
    let baseline = "kubectl get on each";
    let of = format!("{} members, {pods} pods each", fleet.members.len());
    Figure::time(&format!("first answer, {of}"), answer.median())
        .against(baseline, kubectl.median())
        .at_most(0.25)
        .print();
    println!("    {}", Profile::mean(&profiles));
    Figure::time("  the same lists alone, unread", tables.median()).against(baseline, kubectl.median()).print();
    Figure::time(&format!("pennant get, {of}"), get.median()).against(baseline, kubectl.median()).at_most(1.0).print();

    let small = ask(&fleet, "live", json!({"resource": "pods"}), all);
    let mut visible = Samples::default();
    for round in 1..=rounds {
        thread::sleep(QUIET_SPELL);
        visible.time(|| {
            create_pods(first, pods + round - 1..pods + round);
            wait_for_total(&fleet, "live", all + round)
        });
    }
    Figure::time("a change, from its request to the status", visible.median()).at_most(250.0).print();
    fleet.hub.delete("mcq", SHOP, "live");

    create_pods(first, pods + rounds..pods * 10);
    let all = all + pods * 9;
    let large = ask(&fleet, "large", json!({"resource": "pods"}), all);
    let peak = format!("agent's peak with {} pods in a live query", pods * 10);
    Figure::mebibytes(&peak, first.agent.peak_rss()).at_most(64.0).print();
    let kibibytes = |status: &Value| status.to_string().len() as f64 / 1024.0;
    let size = Figure::new("status with ten times the pods on one member", kibibytes(&large), "KiB");
    size.against_value("before", kibibytes(&small)).at_most(1.01).print();
    fleet.hub.delete("mcq", SHOP, "large");

    let mut filtered = Samples::default();
    let mut twice = Samples::default();
    let filter = json!({"resource": "pods", "where": "object.spec.containers.exists(c, c.image.endsWith(':1.4'))"});
    filtered.time(|| ask(&fleet, "filtered", filter, all));
    Figure::time(&format!("first answer with a where, {all} pods"), filtered.median()).print();
    Figure::mebibytes("agent's peak after that", first.agent.peak_rss()).at_most(64.0).print();
    fleet.hub.delete("mcq", SHOP, "filtered");
    twice.time(|| pennant_get(&fleet, "pods,po", 2 * all));
    Figure::time(&format!("pennant get of {} rows (each pod twice)", 2 * all), twice.median()).print();
}

fn create_pods(member: &Api, numbers: Range<usize>) {
    let path = member.path("pods", SHOP, "");
    let create = |number: usize| {
        let name = format!("web-{:010x}", (number as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 24);
        let pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": name, "labels": {"app": "web"}},
            "spec": {"nodeName": format!("node-{:02}", number % 100), "containers": [{"name": "web", "image": "web:1.4"}]},
        });
        let path = &path;
        async move { member.request_async("POST", path, Some(("application/json", &pod))).await.expect("a new pod") }
    };
    block_on(stream::iter(numbers).map(create).buffer_unordered(16).count());
}

fn kubectl_on_all(fleet: &Fleet, expected: usize) {
    let rows: usize = thread::scope(|scope| {
        let list = |member: &Api| member.kubectl(["get", "pods", "-n", SHOP, "--no-headers"]).ok().lines().count();
        let running: Vec<_> = fleet.members.iter().map(|member| scope.spawn(move || list(member))).collect();
        running.into_iter().map(|thread| thread.join().expect("kubectl's rows")).sum()
    });
    assert_eq!(rows, expected);
}

/// What no client can do without: each member's API server renders its pods as one Table.
fn list_tables(fleet: &Fleet) {
    let list = async |member: &Member| {
        let request = hyper::Request::get(member.path("pods", SHOP, ""));
        let request = request.header("accept", "application/json;as=Table;g=meta.k8s.io;v=v1").body(Vec::new());
        member.client().request_text(request.expect("a request")).await.expect("a Table")
    };
    block_on(future::join_all(fleet.members.iter().map(list)));
}

fn pennant_get(fleet: &Fleet, resources: &str, expected: usize) {
    let output = fleet.pennant(["get", resources, "-n", SHOP, "--no-headers"]).run();
    assert_eq!((output.code, output.stdout.lines().count()), (0, expected), "{output}");
    assert!(expected < 100_000 || output.stderr.contains("rows so far"), "no progress was shown: {output}");
}

/// Creates a live query, and returns its first complete status.
fn ask(fleet: &Fleet, name: &str, resource: Value, total: usize) -> Value {
    let metadata = json!({"namespace": SHOP, "name": name});
    let spec = json!({"resources": [resource]});
    fleet.hub.create(
        &json!({"apiVersion": "pennant.dev/v1alpha1", "kind": "MultiClusterQuery", "metadata": metadata, "spec": spec}),
    );
    wait_for_total(fleet, name, total)
}

/// Watches, since polling would both blur the time and take the processor.
fn wait_for_total(fleet: &Fleet, name: &str, total: usize) -> Value {
    let kind = ApiResource::from_gvk_with_plural(
        &GroupVersionKind::gvk("pennant.dev", "v1alpha1", "MultiClusterQuery"),
        "multiclusterqueries",
    );
    let queries = kube::Api::<DynamicObject>::namespaced_with(fleet.hub.client(), SHOP, &kind);
    let is_answered = |query: Option<&DynamicObject>| {
        query.is_some_and(|query| {
            condition(&query.data, "Complete")["status"] == "True"
                && query.data["status"]["results"][0]["total"] == total
        })
    };
    let answered = block_on(async {
        tokio::time::timeout(Duration::from_secs(120), await_condition(queries, name, is_answered)).await
    });
    answered.expect("an answer in time").expect("a watch").expect("the query").data["status"].take()
}
