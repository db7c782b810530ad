//! The fleets of this area, and what its tests do with them again and again.

use std::sync::LazyLock;

use http::{HeaderMap, Request};
use pennant_testbed::*;
use serde_json::{Value, json};

pub static FRONT_PROXY: LazyLock<Authority> = LazyLock::new(|| Authority::new("front-proxy"));

/// `eu-1` is in production and has the level Debug. `home` is the hub's own cluster, is for development, and has Read.
pub static FLEET: LazyLock<Fleet> = LazyLock::new(|| {
    // So that only the gateway stands between a user and these.
    let guarded = ["secrets", "nodes/proxy", "pods/proxy", "services/proxy", "pods/exec"];
    let wide = json!({"gateway": "Debug", "queryRules": [{"apiGroups": [""], "resources": guarded}]});
    let fleet = Fleet::with().hub(Cluster::with("hub").front_proxy(&FRONT_PROXY)).kubelet();
    let fleet = fleet.member_with(member("eu-1", "prod", wide), Cluster::with("eu-1"));
    with_gateway(fleet.hub_member_with(member("home", "dev", json!({"gateway": "Read"}))).start(), 1)
});

pub static LOG_SERVERS: LazyLock<[LogServer; 2]> =
    LazyLock::new(|| ["eu-1", "home"].map(|name| LogServer::start(FLEET.member(name))));

/// Two replicas, and the member `edge`, which each test leaves at the level Debug.
pub static DISTURBED: InTurns<Fleet> = InTurns::new(|| {
    let fleet = Fleet::with().hub(Cluster::with("hub").front_proxy(&FRONT_PROXY)).kubelet();
    let fleet = fleet.member_with(member("edge", "prod", json!({"gateway": "Debug"})), Cluster::with("edge")).start();
    fleet.operators().into_iter().for_each(Operator::may_lose_its_lease);
    with_gateway(fleet, 2)
});

pub fn member(name: &str, env: &str, agent: Value) -> Value {
    let mut registration = registration(name, &[("env", env)]);
    registration["spec"] = json!({"agent": agent});
    registration
}

fn with_gateway(mut fleet: Fleet, replicas: usize) -> Fleet {
    fleet.gateway = Some(Gateway::start(&fleet.hub, replicas));
    for member in &fleet.members {
        fleet.hub.wait_condition("creg", "", &member.name, "Gateway");
    }
    fleet
}

pub fn gateway(fleet: &Fleet) -> &Gateway {
    fleet.gateway.as_ref().unwrap()
}

/// A user with the ClusterRole `role` in a namespace of the hub, or everywhere if that is empty.
pub fn user(hub: &Cluster, name: &str, role: &str, namespace: &str) -> Api {
    let group = format!("{name}s");
    let binding = [&group, "--clusterrole", role, "--group", &group];
    match namespace {
        "" => hub.kubectl(["create", "clusterrolebinding"]).args(binding).ok(),
        _ => hub.kubectl(["-n", namespace, "create", "rolebinding"]).args(binding).ok(),
    };
    let user = hub.as_user(name, &[&group]);
    let can_i = ["auth", "can-i", "--list", "-n", if namespace.is_empty() { "default" } else { namespace }];
    eventually("the binding has effect", || {
        let rights = user.kubectl(can_i).ok();
        holds(rights.contains("gateway.pennant.dev") || rights.contains("*.*"), rights)
    });
    user
}

/// A namespace on a member with the running pod `web`, whose node has no address.
pub fn shop(cluster: &Api, namespace: &str) {
    cluster.create_namespace(namespace);
    let spec = json!({"containers": [{"name": "main", "image": "web"}]});
    cluster.apply(
        &json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "namespace": namespace}, "spec": spec}),
    );
    cluster.wait_condition("pod", namespace, "web", "Ready");
}

/// What kubectl prints when an exec has got as far as the member's API server, which finds no kubelet.
pub const REACHED_THE_MEMBER: &str = "no preferred addresses found";

pub fn exec(api: &Api, namespace: &str) -> String {
    api.kubectl(["-n", namespace, "exec", "web", "--", "true"]).fails()
}

#[derive(Debug)]
pub struct Answer {
    pub code: u16,
    pub headers: HeaderMap,
    pub text: String,
}

/// Sends `METHOD PATH` exactly as it is written.
pub fn ask(api: &Api, request: &str, headers: &[(&str, &str)]) -> Answer {
    let (method, path) = request.split_once(' ').unwrap();
    let request = headers
        .iter()
        .fold(Request::builder().method(method).uri(path), |request, (name, value)| request.header(*name, *value));
    block_on(async {
        let (head, body) = api.client().send(request.body(Vec::new().into()).unwrap()).await.unwrap().into_parts();
        let text = String::from_utf8_lossy(&body.collect_bytes().await.unwrap()).into_owned();
        Answer { code: head.status.as_u16(), headers: head.headers, text }
    })
}

pub const WEBSOCKET: [(&str, &str); 4] = [
    ("connection", "Upgrade"),
    ("upgrade", "websocket"),
    ("sec-websocket-version", "13"),
    ("sec-websocket-key", "AAAAAAAAAAAAAAAAAAAAAA=="),
];

#[track_caller]
pub fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "{words:?} is not in: {text}");
}

#[track_caller]
pub fn assert_refused(answer: Answer, code: u16, words: &str) {
    assert!(answer.code == code && answer.text.contains(words), "not {code} with {words:?}: {answer:?}");
}
