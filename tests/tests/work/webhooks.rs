//! Admission on the member: a webhook that is slow and then refuses, a policy, and Pod Security.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use http_body_util::{BodyExt, Full};
use hyper::{
    Request, Response,
    body::{Bytes, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use pennant_runtime::Task;
use pennant_testbed::{Authority, block_on, eventually, free_port, holds, runtime};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch};

use crate::{objects::*, scene::Scene};

/// While this is true the webhook holds every request, each with a receiver of its own.
type Holding = Arc<watch::Sender<bool>>;

async fn review(request: Request<Incoming>, holding: Holding) -> anyhow::Result<Response<Full<Bytes>>> {
    let mut review: Value = serde_json::from_slice(&request.into_body().collect().await?.to_bytes())?;
    holding.subscribe().wait_for(|holding| !holding).await?;
    let uid = review["request"].take()["uid"].take();
    review["response"] = json!({"uid": uid, "allowed": false, "status": {"code": 403, "message": "not on Fridays"}});
    Ok(Response::builder().header("content-type", "application/json").body(review.to_string().into())?)
}

fn install_webhook(scene: &Scene, holding: Holding) -> Task {
    let authority = Authority::new("webhook");
    let port = free_port();
    let _context = runtime().enter();
    let acceptor = authority.acceptor("127.0.0.1");
    let listener = block_on(TcpListener::bind(("127.0.0.1", port))).unwrap();
    let serving = Task::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let acceptor = acceptor.clone();
            let holding = holding.clone();
            tokio::spawn(async move {
                let client = TokioIo::new(acceptor.accept(client).await?);
                let service = service_fn(|request| review(request, holding.clone()));
                anyhow::Ok(http1::Builder::new().serve_connection(client, service).await?)
            });
        }
    });
    scene.member.create(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": scene.name},
        "webhooks": [{
            "name": "slow.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 30,
            "clientConfig": {"url": format!("https://127.0.0.1:{port}"), "caBundle": BASE64_STANDARD.encode(authority.pem())},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": scene.namespace}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]}],
        }],
    }));
    serving
}

#[test]
fn works_that_wait_on_a_webhook_delay_no_other_and_outlast_its_refusal() {
    let slow = Scene::new("webhook");
    let holding = Holding::default();
    slow.member.wait_exists("cm", &slow.namespace, "kube-root-ca.crt");
    let _webhook = install_webhook(&slow, holding.clone());
    eventually("the webhook is asked", || {
        let probe = slow.member.kubectl(["-n", "webhook", "create", "configmap", "probe", "--dry-run=server"]).run();
        holds(probe.stderr.contains("not on Fridays"), probe.stderr)
    });

    // More Works, and more requests, than an agent has under way when all is well.
    holding.send_replace(true);
    let works: Vec<_> = (0..17).map(|number| slow.sibling(&number.to_string())).collect();
    for work in &works {
        work.send(&["a", "b"].map(|name| config_map(&format!("{}-{name}", work.name), "1")), json!({}));
    }
    eventually("all of them wait at once", || holds(holding.receiver_count() >= 34, holding.receiver_count()));
    Scene::new("quick").deliver(&[config_map("a", "1")], json!({}));

    holding.send_replace(false);
    assert_says(applied(&works[0].wait_reason("Rejected"), "message")[0], "not on Fridays");
    slow.member.delete("validatingwebhookconfiguration", "", &slow.name);
    works.iter().for_each(|work| drop(work.wait("Ready")));
}

#[test]
fn a_denial_with_code_403_is_not_taken_for_a_missing_right() {
    let scene = Scene::new("denied");
    scene.member.patch(
        "ns",
        "",
        "denied",
        &json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}),
    );
    let admission = |kind, spec| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "denied"}, "spec": spec});
    let constraints = json!({
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "denied"}},
        "resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["services"], "operations": ["CREATE"]}],
    });
    let message = "you cannot have this resource without a quota";
    let validations = json!([{"expression": "false", "reason": "Forbidden", "message": message}]);
    scene.member.create(&admission(
        "ValidatingAdmissionPolicy",
        json!({"matchConstraints": constraints, "validations": validations}),
    ));
    scene.member.create(&admission(
        "ValidatingAdmissionPolicyBinding",
        json!({"policyName": "denied", "validationActions": ["Deny"]}),
    ));
    eventually("the policy is in force", || {
        let probe =
            scene.member.kubectl("-n denied create service clusterip probe --tcp=80 --dry-run=server".split(' ')).run();
        holds(probe.stderr.contains(message), probe.stderr)
    });

    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"containers": [{"name": "a", "image": "a:1"}]}});
    scene.send(&[service("web"), pod], json!({}));
    let work = scene.wait("Stalled");
    assert_eq!(applied(&work, "reason"), ["Rejected"; 2]);
    assert_says(applied(&work, "message")[1], "PodSecurity");
}
