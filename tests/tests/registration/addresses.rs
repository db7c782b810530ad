//! Every spelling of the hub's address and every way to it, each proved with kubectl.

use base64::prelude::{BASE64_STANDARD, Engine};
use pennant_testbed::{Authority, Cluster, Relay, condition, eventually, holds, yaml};
use serde_json::{Value, json};

use crate::{SHARED, assert_says, change, join_kubeconfig, namespace, puppet::Puppet, wait_reason, with_spec};

/// Registers with this `spec.hub`, uses the kubeconfig as it is, and returns its cluster.
#[track_caller]
pub fn prove(hub: &Cluster, name: &str, access: Value) -> Value {
    hub.apply(&with_spec(name, json!({"hub": access})));
    let kubeconfig = join_kubeconfig(hub, name);
    let joining = hub.with_kubeconfig(&kubeconfig);
    eventually("kubectl reads the join Lease", || {
        let output = joining.kubectl(["get", "lease", "pennant-join", "-o", "name"]).run();
        holds(output.code == 0, output)
    });
    let cluster = yaml(&kubeconfig)["clusters"][0]["cluster"].take();
    assert_eq!(hub.get("creg", "", name)["status"]["hubServer"], cluster["server"]);
    assert!(cluster.get("insecure-skip-tls-verify").is_none());
    cluster
}

#[test]
fn every_spelling_gives_a_kubeconfig_that_works() {
    let hub = &SHARED.hub;
    let port = SHARED.hub.port();
    for (spelling, host) in [
        (format!("127.0.0.1:{port}"), "127.0.0.1"),
        (format!("https://127.0.0.1:{port}/"), "127.0.0.1"),
        (format!("  HTTPS://LocalHost:{port} "), "localhost"),
    ] {
        let cluster = prove(hub, "spelled", json!({"server": spelling}));
        assert_eq!(
            (&cluster["server"], &cluster["tls-server-name"]),
            (&json!(format!("https://{host}:{port}")), &Value::Null)
        );
        assert_says(&wait_reason(hub, "spelled", "Issued", "Issued"), "from spec.hub.server");
    }
}

#[test]
fn an_address_that_the_certificate_lacks_is_verified_under_the_service_name() {
    let hub = &SHARED.hub;
    let proxy = Relay::proxy(&SHARED.hub);
    for address in ["hub.invalid:6443", "[::1]:6443"] {
        let cluster = prove(hub, "proxied", json!({"server": address, "proxyURL": proxy.url("http")}));
        assert_eq!(cluster["tls-server-name"], "kubernetes.default.svc");
        assert!(proxy.asked.lock().contains(&address.to_owned()));
    }
}

/// A socks5 and an https proxy, each with the `spec.hub` that leads through it.
pub fn other_proxies(hub: &Cluster) -> [(Relay, Value); 2] {
    let authority = Authority::new("proxy");
    let socks = Relay::socks_proxy(hub);
    let secure = Relay::https_proxy(hub, &authority);
    let by_socks = json!({"server": "https://socks.invalid:6443", "proxyURL": socks.url("socks5")});
    let by_secure = json!({
        "server": format!("https://localhost:{}", hub.port()),
        "proxyURL": secure.url("https"),
        "caBundle": hub.ca() + &authority.pem(),
    });
    [(socks, by_socks), (secure, by_secure)]
}

#[test]
fn a_socks5_and_an_https_proxy_work() {
    for (proxy, access) in other_proxies(&SHARED.hub) {
        prove(&SHARED.hub, "tunnelled", access.clone());
        assert_eq!(access["server"], format!("https://{}", proxy.asked.lock()[0]));
    }
}

#[test]
fn a_front_with_its_own_certificate_and_a_path_prefix_works() {
    let hub = &SHARED.hub;
    let authority = Authority::new("front");
    let front = Relay::front(hub, &authority, "127.0.0.1", "/k8s/clusters/c-1");
    let server = front.url("https") + "/k8s/clusters/c-1";
    let cluster = prove(hub, "fronted", json!({"server": server.clone() + "/", "caBundle": authority.pem()}));
    assert_eq!((&cluster["server"], &cluster["tls-server-name"]), (&json!(server), &Value::Null));

    let named = Relay::front(hub, &authority, "front.invalid", "");
    let bundle = BASE64_STANDARD.encode(authority.pem());
    prove(hub, "fronted", json!({"server": named.url("https"), "caBundle": bundle, "tlsServerName": "front.invalid"}));
}

fn mistakes() -> [(Value, &'static str); 9] {
    [
        (json!({"server": "http://hub:6443"}), "write https://hub:6443"),
        (json!({"server": "https://https/hub:6443"}), "write https://hub:6443"),
        (json!({"server": "https://https://hub:6443"}), "write https://hub:6443"),
        (json!({"server": "kubernetes.default.svc"}), "only inside the hub"),
        (json!({"server": "127.96.0.1:443"}), "only inside the hub"),
        (json!({"caBundle": "not a certificate"}), "spec.hub.caBundle: it holds no certificate"),
        (json!({"tlsServerName": "https://hub"}), "spec.hub.tlsServerName"),
        (json!({"proxyURL": "proxy:3128"}), "spec.hub.proxyURL"),
        (json!({"proxyURL": "socks5://me:secret@proxy.invalid"}), "only with an http or https proxy"),
    ]
}

#[test]
fn a_bad_address_or_authority_is_refused_before_anything_is_issued() {
    let hub = &SHARED.hub;
    for (access, words) in mistakes() {
        hub.apply(&with_spec("mistyped", json!({"hub": access})));
        assert_says(&wait_reason(hub, "mistyped", "Stalled", "InvalidSpec"), words);
        assert_eq!(hub.find("namespace", "", &namespace("mistyped")), None);
    }
    prove(hub, "mistyped", json!({}));
}

#[test]
fn a_bad_address_or_authority_changes_nothing_for_a_connected_member() {
    let hub = &SHARED.hub;
    let member = Puppet::joined(hub, "steady", json!({}));
    let credential = || {
        let orders =
            hub.get("lease", &member.namespace, "pennant-heartbeat")["metadata"]["annotations"]["pennant.dev/orders"]
                .take();
        (member.agent.get("secret", &member.namespace, "pennant-credential")["data"].take(), orders)
    };
    let before = credential();
    for (access, _) in mistakes() {
        member.beat(json!({}));
        hub.apply(&with_spec(
            "steady",
            json!({"hub": access, "credentialType": "Static", "agent": {"access": "ReadOnly"}}),
        ));
        let registration = hub.wait_reason("creg", "", "steady", "Stalled", "InvalidSpec");
        assert_eq!((&condition(&registration, "Connected")["status"], credential()), (&json!("True"), before.clone()));
    }
    change(hub, "steady", json!({"hub": null, "credentialType": null}));
    hub.wait_condition("creg", "", "steady", "Ready");
}
