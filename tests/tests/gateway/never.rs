//! What never passes, even for the hub's administrator and on a member whose RBAC would allow it.

use base64::prelude::{BASE64_STANDARD, Engine};
use pennant_testbed::{simulated::tunnel, *};
use serde_json::json;

use crate::scene::*;

const SECRET: &str = "hunter2";

#[test]
fn secrets_pass_by_no_spelling() {
    let member = FLEET.member("eu-1");
    member.create_namespace("vault");
    member.kubectl(["-n", "vault", "create", "secret", "generic", SECRET]).ok();
    let query_account = member.as_account("pennant-agent", "pennant-query");
    assert_says(&ask(&query_account, "GET /api/v1/namespaces/vault/secrets", &[]).text, SECRET);

    let admin = FLEET.hub.through("eu-1");
    assert_says(&admin.kubectl(["-n", "vault", "get", "secrets"]).fails(), "never shows Secrets");
    for path in [
        "/api/v1/secrets",
        "/api/v1/secrets/?watch=true&timeoutSeconds=1",
        "/api/v1/watch/secrets?timeoutSeconds=1",
        "/api/v1/watch/namespaces/vault/secrets?timeoutSeconds=1",
        "/api/v1/namespaces/vault/secrets/hunter2",
        "/api/v1/namespaces/vault/%73ecrets",
        "/api/v1/namespaces/vault/%2573ecrets",
        "/api/v1/namespaces/vault%2Fsecrets",
        "/api/v1/namespaces/vault//secrets",
        "/api/v1/namespaces/vault/./secrets",
        "/api/v1/namespaces/vault/pods/../secrets",
        "/api/v1/namespaces/vault/pods/%2e%2e/secrets",
        "/api/v1/namespaces/vault/pods/..%2Fsecrets",
        "/api/v1/namespaces/vault/pods/..%252Fsecrets",
        "/apis//v1/secrets",
        "/openapi/v3/../../api/v1/secrets",
    ] {
        assert_refused(ask(&admin, &format!("GET {path}"), &[]), 403, "the gateway");
    }
    // Neither may the account be chosen.
    let as_admin = [("impersonate-user", "admin"), ("impersonate-group", "system:masters")];
    assert_refused(ask(&admin, "GET /apis/rbac.authorization.k8s.io/v1/clusterroles", &as_admin), 403, "pennant-query");
}

#[test]
fn hidden_annotations_pass_in_no_form() {
    let member = FLEET.member("eu-1");
    member.create_namespace("annotated");
    let annotations = json!({
        "kubectl.kubernetes.io/last-applied-configuration": SECRET,
        // Enough for the API server to compress it.
        "vcluster.loft.sh/token-abc": SECRET.repeat(30_000),
        "shown": "x",
    });
    let metadata = json!({"name": "web", "namespace": "annotated", "annotations": annotations});
    let spec = json!({"containers": [{"name": "main", "image": "web"}]});
    member.create(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}));

    let admin = FLEET.hub.through("eu-1");
    let pods = "/api/v1/namespaces/annotated/pods";
    let assert_hidden = |request: String, accept: &str| {
        let answer = ask(&admin, &request, &[("accept", accept), ("accept-encoding", "gzip")]);
        assert_eq!(
            (answer.code, answer.headers["content-type"].to_str().unwrap().split(';').next()),
            (200, Some("application/json"))
        );
        assert!(answer.text.contains("\"shown\"") && !answer.text.contains(SECRET), "{request} as {accept}");
        assert!(
            serde_json::Deserializer::from_str(&answer.text)
                .into_iter::<serde_json::Value>()
                .all(|value| value.is_ok())
        );
    };
    for rest in ["", "/web?pretty=true", "/web/status", "?watch=true&timeoutSeconds=1"] {
        for accept in
            ["application/vnd.kubernetes.protobuf", "application/yaml", "application/json;as=Table;g=meta.k8s.io;v=v1"]
        {
            assert_hidden(format!("GET {pods}{rest}"), accept);
        }
    }
    assert_refused(ask(&admin, &format!("GET {pods}?watch=true"), &WEBSOCKET), 403, "upgrades only exec");
    let mistyped = json!({"spec": {"ephemeralContainers": [{"name": 1}]}});
    for type_ in
        ["application/merge-patch+json", "application/apply-patch+yaml", "application/strategic-merge-patch+json"]
    {
        let path = format!("{pods}/web/ephemeralcontainers?fieldManager=test");
        let error = admin.request("PATCH", &path, Some((type_, &mistyped))).unwrap_err();
        assert!(error.code == 422 && !error.message.contains(SECRET), "{type_}: {}", error.code);
    }
    assert_hidden(format!("DELETE {pods}/web"), "*/*");
}

#[test]
fn proxies_and_writes_are_refused() {
    let member = FLEET.member("eu-1");
    // None of these has an address.
    member.create_namespace("guarded");
    member.kubectl(["-n", "guarded", "run", "web", "--image=manual"]).ok();
    member.kubectl(["-n", "guarded", "create", "service", "clusterip", "web", "--clusterip=None"]).ok();
    let mark = member.audit_mark();
    let admin = FLEET.hub.through("eu-1");
    for request in [
        "GET /api/v1/nodes/node-1/proxy/pods",
        "GET /api/v1/proxy/nodes/node-1",
        "GET /api/v1/namespaces/guarded/pods/web/proxy",
        "GET /api/v1/namespaces/guarded/pods/https:web:443/proxy/log",
        "GET /api/v1/namespaces/guarded/services/web/proxy/",
        "GET /metrics",
        "GET /logs/",
        "POST /api/v1/namespaces/guarded/pods",
        "POST /api/v1/namespaces/guarded/pods/web/eviction",
        "POST /api/v1/namespaces/guarded/serviceaccounts/default/token",
        "PUT /api/v1/namespaces/guarded/pods/web",
        "PATCH /api/v1/namespaces/guarded/pods/web",
        "DELETE /api/v1/namespaces/guarded/pods",
        "DELETE /api/v1/namespaces/guarded/pods/",
        "DELETE /api/v1/namespaces/guarded",
    ] {
        assert_refused(ask(&admin, request, &[]), 403, "the gateway does not pass");
    }
    assert!(
        !member.requests_since(mark).iter().any(|request| request.is_by_pennant() && request.namespace == "guarded")
    );
}

#[test]
fn debug_never_enters_the_namespaces_of_kubernetes_or_pennant() {
    let admin = FLEET.hub.through("eu-1");
    for namespace in ["kube-system", "kube-public", "pennant-agent", "%70ennant-agent"] {
        let pod = format!("/api/v1/namespaces/{namespace}/pods/web");
        for subresource in ["exec", "attach", "portforward"] {
            assert_refused(ask(&admin, &format!("GET {pod}/{subresource}"), &WEBSOCKET), 403, "never enters");
        }
        assert_refused(ask(&admin, &format!("PATCH {pod}/ephemeralcontainers"), &[]), 403, "never enters");
        assert_refused(ask(&admin, &format!("DELETE {pod}"), &[]), 403, "never enters");
    }
    assert_says(&admin.kubectl(["-n", "pennant-agent", "get", "pods"]).ok(), "pennant-agent-");
}

#[test]
fn kubectl_debug_adds_no_privilege_capability_or_secret() {
    let member = FLEET.member("eu-1");
    shop(member, "debugged");
    let admin = FLEET.hub.through("eu-1");
    let debug = |flags: &[&str]| admin.kubectl(["-n", "debugged", "debug", "web", "--image=tools"]).args(flags);
    assert_says(&debug(&["--profile=sysadmin"]).fails(), "securityContext.privileged");
    for profile in ["--profile=general", "--profile=netadmin"] {
        assert_says(&debug(&[profile]).fails(), "capabilities.add");
    }
    let reading = scratch_file("custom.json", json!({"envFrom": [{"secretRef": {"name": "any"}}]}).to_string());
    assert_says(&debug(&["--profile=baseline", "--custom", &reading]).fails(), "envFrom");
    assert_says(&debug(&["--profile=baseline", "--copy-to=copy"]).fails(), "does not pass POST");
    assert!(member.get("pod", "debugged", "web")["spec"]["ephemeralContainers"].is_null());

    debug(&["--profile=baseline", "--env=A=b", "--target=main"]).ok();
    debug(&["--profile=restricted"]).ok();
    assert_eq!(member.get("pod", "debugged", "web")["spec"]["ephemeralContainers"].as_array().unwrap().len(), 2);
}

#[test]
fn only_the_api_servers_certificate_is_believed() {
    let hub = &FLEET.hub;
    let directly = |certificate: Option<Certificate>| {
        let mut kubeconfig = hub.kubeconfig_for("");
        kubeconfig["clusters"][0]["cluster"] = json!({
            "server": format!("https://127.0.0.1:{}", gateway(&FLEET).port),
            "tls-server-name": "pennant-gateway.pennant-system.svc",
            "certificate-authority-data": hub.get("apiservice", "", API_SERVICE)["spec"]["caBundle"],
        });
        kubeconfig["users"][0]["user"] = certificate.map_or(json!({}), |Certificate { pem, key }| {
            json!({"client-certificate-data": BASE64_STANDARD.encode(pem), "client-key-data": BASE64_STANDARD.encode(key)})
        });
        let request = http::Request::get(format!("{GATEWAY_API}/members/eu-1/proxy/version"));
        let request = request.header("x-remote-user", "admin").header("x-remote-group", "system:masters");
        let client = hub.with_kubeconfig(&kubeconfig.to_string()).client();
        block_on(client.send(request.body(Vec::new().into()).unwrap())).ok().map(|response| response.status().as_u16())
    };
    assert_eq!(directly(Some(FRONT_PROXY.issue_for_client("front-proxy-client"))), Some(200));
    assert_eq!(directly(None), Some(401));
    assert_eq!(directly(Some(FRONT_PROXY.issue_for_client("another-client"))), Some(401));
    assert_eq!(directly(Some(Authority::new("front-proxy").issue_for_client("front-proxy-client"))), None);
}

#[test]
fn an_agent_opens_only_its_own_tunnel_and_reaches_no_member() {
    let hub = &FLEET.hub;
    let agent = tunnel::as_agent(hub, "home");
    let refusal = |api: &Api, home| block_on(tunnel::dial(&api.client(), home, "eu-1")).unwrap_err();
    assert_eq!(refusal(&agent, "eu-1").code, 403);
    assert_says(&refusal(&agent, "home").message, "is not that of the member eu-1");
    for other in [hub, &hub.as_account("pennant-system", "pennant-hub")] {
        assert_says(&refusal(other, "eu-1").message, "is not the present agent");
    }
    assert_eq!(ask(&agent.through("eu-1"), "GET /version", &[]).code, 403);
    assert_eq!(ask(&agent.through_namespace("pennant-member-home", "eu-1"), "GET /version", &[]).code, 403);
}

#[test]
fn the_gateway_holds_no_credential_and_can_get_none() {
    let hub = &FLEET.hub;
    let account = hub.as_account("pennant-system", "pennant-gateway");
    assert_eq!(account.try_get("secret", "pennant-member-eu-1", "pennant-credential").unwrap_err().code, 403);
    assert_eq!(account.try_list("works", "", "").unwrap_err().code, 403);
    assert_eq!(account.try_patch("creg", "", "eu-1", &json!({})).unwrap_err().code, 403);
    assert_eq!(account.try_patch("lease", "pennant-system", "pennant-hub", &json!({})).unwrap_err().code, 403);
}

#[test]
fn neither_large_hidden_values_nor_large_headers_close_the_tunnel() {
    let member = FLEET.member("eu-1");
    member.create_namespace("heavy");
    for number in 0..20 {
        let annotations = json!({"kubectl.kubernetes.io/last-applied-configuration": "x".repeat(250_000)});
        let metadata = json!({"name": format!("heavy-{number}"), "namespace": "heavy", "annotations": annotations});
        member.create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}));
    }
    let admin = FLEET.hub.through("eu-1");
    let watch = admin.kubectl(["-n", "heavy", "get", "configmaps", "-w"]).spawn("watch");
    watch.wait_log("heavy-19");
    for _ in 0..10 {
        assert_says(&ask(&admin, "GET /api/v1/namespaces/heavy/configmaps", &[]).text, "heavy-19");
    }
    let many = [("if-none-match", "0123456789012345678901234567890123456789"); 900];
    assert_refused(ask(&admin, "GET /version", &many), 431, "the gateway takes up to");
    assert_eq!(ask(&admin, &format!("GET /version?long={}", "x".repeat(30_000)), &[]).code, 200);
    member.kubectl(["-n", "heavy", "create", "configmap", "afterwards"]).ok();
    watch.wait_log("afterwards");
}
