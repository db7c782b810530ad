//! The tunnel comes back by itself, reaches every replica, and nothing else needs it.

use pennant_testbed::*;
use serde_json::{Value, json};

use crate::scene::*;

/// Waits until each replica has the tunnel, and then asks through more connections than there are replicas.
#[track_caller]
fn wait_served(fleet: &Fleet) {
    eventually("every replica serves the member", || {
        let tunnels = gateway(fleet).metric("gateway_tunnels");
        holds(tunnels == [1, 1], format!("tunnels: {tunnels:?}"))?;
        // An upgrade gets a connection of its own.
        for _ in 0..4 {
            let answer =
                ask(&fleet.hub.through("edge"), "GET /api/v1/namespaces/a/pods/none/exec?stdout=1", &WEBSOCKET);
            holds(answer.text.contains(r#"pods \"none\" not found"#), answer.text)?;
        }
        fleet.hub.through("edge").request("GET", "/version", None).map_err(String::from)
    });
    fleet.hub.wait_condition("creg", "", "edge", "Gateway");
}

/// Has the agent take this way to the hub, and open its tunnels anew.
fn reach_hub_by(fleet: &Fleet, access: Value) {
    let member = fleet.member("edge");
    let stored = || secret_text(&member.get("secret", "pennant-agent", "hub-credential"), "kubeconfig");
    let mut hub = json!({"server": null, "proxyURL": null, "caBundle": null});
    hub.as_object_mut().unwrap().extend(access.as_object().unwrap().clone());
    fleet.hub.patch("creg", "", "edge", &json!({"spec": {"hub": hub}}));
    eventually("the agent has the new kubeconfig", || {
        let cluster = yaml(&stored())["clusters"][0]["cluster"].take();
        holds(cluster["proxy-url"] == access["proxyURL"], cluster["proxy-url"].clone())
    });
    member.agent.restart();
    wait_served(fleet);
}

#[test]
fn the_tunnel_takes_each_kind_of_proxy_and_outlives_a_silent_connection() {
    let fleet = DISTURBED.take();
    let hub = &fleet.hub;
    let authority = Authority::new("proxy");
    let proxies = [Relay::socks_proxy(hub), Relay::https_proxy(hub, &authority), Relay::proxy(hub)];
    // The agent can reach this name only through its proxy.
    let unresolved = "https://hub.invalid:6443";
    reach_hub_by(&fleet, json!({"server": unresolved, "proxyURL": proxies[0].url("socks5")}));
    let bundle = hub.ca() + &authority.pem();
    let localhost = format!("https://localhost:{}", hub.port());
    reach_hub_by(&fleet, json!({"server": localhost, "proxyURL": proxies[1].url("https"), "caBundle": bundle}));
    reach_hub_by(&fleet, json!({"server": unresolved, "proxyURL": proxies[2].url("http")}));

    proxies[2].silence();
    let unanswered = ask(&hub.through("edge"), "GET /version", &[]);
    assert_refused(unanswered, 503, "the tunnel of the member edge broke");
    wait_served(&fleet);
    reach_hub_by(&fleet, json!({}));
}

#[test]
fn the_tunnel_returns_after_a_restart_of_a_replica_or_of_either_api_server() {
    let fleet = DISTURBED.take();
    let (hub, member) = (&fleet.hub, fleet.member("edge"));
    wait_served(&fleet);
    gateway(&fleet).replicas[0].kill();
    eventually("the other replica serves", || hub.through("edge").request("GET", "/version", None));
    gateway(&fleet).replicas[0].start();
    wait_served(&fleet);

    member.api_server().kill();
    assert_refused(ask(&hub.through("edge"), "GET /version", &[]), 503, "cannot reach its own API server");
    member.start_again();
    wait_served(&fleet);
    hub.restart_api_server(&[]);
    wait_served(&fleet);
}

#[test]
fn the_tunnel_returns_with_a_new_credential_and_a_new_authority() {
    let fleet = DISTURBED.take();
    let hub = &fleet.hub;
    let reissue = hub.get("creg", "", "edge")["spec"]["reissue"].as_i64().unwrap() + 1;
    hub.patch("creg", "", "edge", &json!({"spec": {"reissue": reissue}}));
    eventually("revoking closes both tunnels", || holds(gateway(&fleet).metric("gateway_tunnels") == [0, 0], "open"));

    let bundle = hub.get("apiservice", "", API_SERVICE)["spec"]["caBundle"].take();
    hub.delete("secret", "pennant-system", "pennant-gateway");
    hub.wait_for("apiservice", "", API_SERVICE, |service| service["spec"]["caBundle"] != bundle);
    hub.patch("apiservice", "", API_SERVICE, &json!({"spec": {"caBundle": null}}));
    fleet.member("edge").kubectl(["apply", "-f", "-"]).stdin(fleet.agent_yaml("edge")).ok();
    wait_served(&fleet);
}

#[test]
fn an_offline_member_is_named_at_once() {
    let fleet = DISTURBED.take();
    let agent = &fleet.member("edge").agent;
    wait_served(&fleet);
    agent.kill();
    eventually("both replicas notice", || holds(gateway(&fleet).metric("gateway_tunnels") == [0, 0], "open"));
    let uncached = fleet.hub.through("edge").kubectl(["get", "pods"]).env("KUBECACHEDIR", scratch("cache"));
    assert_says(&uncached.fails(), "the member edge is offline");
    let logs = |flags: &[&str]| fleet.pennant(["logs", "-l", "app=none"]).args(flags).run();
    assert_eq!((logs(&[]).code, logs(&["--ignore-missing"]).code), (3, 0));

    let following = fleet.pennant(["logs", "-l", "app=none", "-f"]).spawn("logs");
    following.wait_log("warning: cluster edge: the member edge is offline");
    agent.restart();
    following.wait_log("cluster edge is back");
    wait_served(&fleet);
}

#[test]
fn while_the_gateway_is_down_placements_and_queries_work_and_everything_says_why() {
    let fleet = DISTURBED.take();
    let hub = &fleet.hub;
    let replicas = &gateway(&fleet).replicas;
    let following = fleet.pennant(["logs", "-l", "app=none", "-f"]).spawn("logs");
    following.wait_log("waiting");
    assert!(replicas.iter().all(|replica| replica.stop().success()));
    let registration = hub.wait_reason("creg", "", "edge", "Gateway", "GatewayUnreachable");
    assert_eq!(condition(&registration, "Ready")["status"], "True");
    assert_says(&fleet.pennant(["status"]).ok(), "GatewayUnreachable");
    assert_says(&fleet.pennant(["kubeconfig"]).fails(), "the gateway does not answer");
    following.wait_log("cluster edge: the gateway does not answer");
    assert!(!following.logs().contains("EOF"), "{}", following.logs());
    // The API server now marks the group as stale in its discovery.
    Gateway::direct(hub, free_port());
    hub.wait_for("apiservice", "", API_SERVICE, |service| condition(service, "Available")["status"] == "False");

    hub.apply_yaml(&read("config/samples/placement-namespace.yaml"));
    hub.wait_condition("crp", "", "team-settings", "Ready");
    assert_says(&fleet.pennant(["get", "cm", "-n", "team-settings"]).ok(), "contacts");

    // Its Secret is the one object that it could turn into another account's token.
    hub.delete("secret", "pennant-system", "pennant-gateway");
    let metadata = json!({"name": "pennant-gateway", "namespace": "pennant-system",
        "annotations": {"kubernetes.io/service-account.name": "pennant-hub"}});
    let token = json!({"apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token", "metadata": metadata});
    assert_says(&hub.as_account("pennant-system", "pennant-gateway").try_apply(&token).unwrap_err().message, "Opaque");

    replicas.iter().for_each(Operator::start);
    gateway(&fleet).wait_ready();
    Gateway::direct(hub, gateway(&fleet).port);
    wait_served(&fleet);
}
