//! The agent enforces its member's level by itself, against a gateway that checks nothing.

use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::{
    body::Bytes,
    client::conn::http2::{self, SendRequest},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use pennant_testbed::*;
use serde_json::json;
use tokio::sync::watch;

use crate::{levels::set_level, scene::*};

type Tunnel = SendRequest<Full<Bytes>>;

/// Takes the real one's place, with its authority, and hands over the newest tunnel.
fn careless_gateway(hub: &Cluster) -> (Relay, watch::Receiver<Option<Tunnel>>) {
    let key = secret_text(&hub.get("secret", "pennant-system", "pennant-gateway"), "ca.key");
    let acceptor = Authority::with_key("pennant-gateway-ca", &key).acceptor("pennant-gateway.pennant-system.svc");
    let (newest, tunnels) = watch::channel(None);
    let server = Relay::serve(free_port(), move |client, _| {
        let handshake = acceptor.accept(client);
        let newest = newest.clone();
        let service = service_fn(move |request: Request<_>| {
            let mut response = Response::builder();
            if request.headers().contains_key("upgrade") {
                response = response.status(101).header("connection", "Upgrade").header("upgrade", "pennant-tunnel");
                let newest = newest.clone();
                tokio::spawn(async move {
                    let (tunnel, connection) =
                        http2::handshake(TokioExecutor::new(), hyper::upgrade::on(request).await?).await?;
                    newest.send_replace(Some(tunnel));
                    connection.await
                });
            }
            async move { response.body(Full::<Bytes>::default()) }
        });
        async move {
            Ok(http1::Builder::new().serve_connection(TokioIo::new(handshake.await?), service).with_upgrades().await?)
        }
    });
    Gateway::direct(hub, server.port);
    (server, tunnels)
}

#[test]
fn the_agent_refuses_what_a_careless_gateway_lets_through() {
    let fleet = DISTURBED.take();
    let hub = &fleet.hub;
    let member = fleet.member("edge");
    shop(member, "exposed");
    member.patch(
        "pod",
        "exposed",
        "web",
        &json!({"metadata": {"annotations": {"vcluster.loft.sh/token-a": "hunter2"}}}),
    );
    let (server, tunnels) = careless_gateway(hub);
    gateway(&fleet).replicas.iter().for_each(|replica| replica.kill());
    let send = |request: &str, body: &str| {
        let (method, path) = request.split_once(' ').unwrap();
        eventually("the agent answers", || {
            let request = Request::builder().method(method).uri(format!("https://member{path}"));
            let request = request.header("impersonate-user", "admin").header("impersonate-group", "system:masters");
            let request = request.header("authorization", "Bearer wrong").header("accept", "application/yaml");
            let mut tunnel = tunnels.borrow().clone().ok_or(anyhow::anyhow!("no tunnel yet"))?;
            block_on(async {
                let response = tunnel.send_request(request.body(Full::from(body.to_owned()))?).await?;
                anyhow::Ok(String::from_utf8(response.into_body().collect().await?.to_bytes().into())?)
            })
        })
    };

    let pod = "/api/v1/namespaces/exposed/pods/web";
    let shown = send(&format!("GET {pod}"), "");
    assert!(shown.contains(r#""name":"web""#) && !shown.contains("hunter2"), "{shown}");
    assert_says(&send("GET /apis/rbac.authorization.k8s.io/v1/clusterroles", ""), "pennant-agent:pennant-query");
    assert_says(&send("GET /api/v1/secrets", ""), "never shows Secrets");
    assert_says(&send(&format!("GET {pod}/../../secrets"), ""), "takes no path");
    assert_says(&send("DELETE /api/v1/namespaces/kube-system/pods/any", ""), "never enters");
    let privileged = json!({"spec": {"ephemeralContainers": [{"name": "a", "securityContext": {"privileged": true}}]}});
    assert_says(&send(&format!("PATCH {pod}/ephemeralcontainers"), &privileged.to_string()), "privileged");

    set_level(hub, json!("Read"));
    member.wait_gone("clusterrolebinding", "", "pennant-gateway:debug");
    assert_says(&send(&format!("DELETE {pod}"), ""), "the member allows only the level Read");

    Gateway::direct(hub, gateway(&fleet).port);
    drop(server);
    gateway(&fleet).replicas.iter().for_each(Operator::start);
    crate::levels::restore(&fleet);
}
