//! The archives in `pennant-content`: who may read them, when they go, and what outlasts a restart or a loss.

use std::{
    fs,
    io::{self, BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    sync::mpsc,
    thread,
};

use pennant_testbed::{Api, ChartRepository, Cluster, Fleet, Guard, InTurns, eventually, holds, registration};
use serde_json::{Value, json};

use super::{Sourced, chart, digest, noise};
use crate::scene::{FLEET, Placed, hub, with};

const CONTENT: &str = "pennant-content";

static DISTURBED: InTurns<Fleet> = InTurns::new(|| Fleet::with().hub_member("home").start());

fn pieces(placed: Placed) -> Vec<String> {
    let work = placed.hub.wait_exists("work", &placed.member.namespace, placed.name);
    serde_json::from_value(work["spec"]["workload"]["charts"][0]["archive"]["secrets"].clone()).unwrap()
}

/// The agent's account on the hub, with a real token.
fn agent(hub: &Cluster, namespace: &str) -> Api {
    let binding = hub.wait_exists("rolebinding", namespace, "agent");
    hub.as_account(namespace, binding["subjects"][0]["name"].as_str().unwrap())
}

#[track_caller]
fn wait_answer(api: &Api, secret: &str, codes: &[u16]) {
    eventually(&format!("the answer {codes:?} for {secret}"), || {
        let code = api.try_get("secret", CONTENT, secret).map_or_else(|error| error.code, |_| 200);
        holds(codes.contains(&code), code)
    });
}

#[test]
fn an_archive_is_stored_once_read_only_by_its_members_and_removed_after_its_last_use() {
    let large = chart("web", "1.0.0");
    fs::write(large.0.join("noise"), noise(800 << 10)).unwrap();
    let first = Placed::new("store-first");
    let entry = first.entry(&large, json!({}));
    first.apply(json!({"charts": [entry]})).ready();
    let secrets = pieces(first);
    assert_eq!(secrets.len(), 2);
    assert_eq!(hub().get("secret", CONTENT, &secrets[0])["immutable"], true);

    let [own, other] = ["eu-1", "home"].map(|name| agent(hub(), &FLEET.member(name).namespace));
    wait_answer(&own, &secrets[1], &[200]);
    assert_eq!(other.try_get("secret", CONTENT, &secrets[1]).unwrap_err().code, 403);
    assert_eq!(own.try_list("secrets", CONTENT, "").unwrap_err().code, 403);
    assert_eq!(own.try_delete("secret", CONTENT, &secrets[1]).unwrap_err().code, 403);

    let second = Placed::new("store-second").fetch(entry["source"].clone());
    let stem = &second.pinned("1.0.0")["sha256:".len()..][..40];
    let stored = || hub().kubectl(["get", "secrets", "-n", CONTENT, "-o", "name"]).ok().matches(stem).count();
    assert_eq!(stored(), 2);

    // Both move on, since they name the same ConfigMap.
    first.apply(json!({"charts": [first.entry(&chart("web", "2.0.0"), json!({}))]}));
    first.pinned("2.0.0");
    wait_answer(&own, &secrets[1], &[403]);
    second.pinned("2.0.0");
    assert_eq!(stored(), 2);
    for name in [first.name, second.name] {
        hub().patch("crp", "", name, &json!({"spec": {"rollout": {"historyLimit": 1}}}));
    }
    eventually("the unused archive to go", || holds(stored() == 0, "it is there"));
    hub().get("secret", CONTENT, &pieces(first)[0]);
}

#[test]
fn the_hub_writes_no_other_secret_and_keeps_the_namespace() {
    let operator = hub().as_account("pennant-system", "pennant-hub");
    let dry_run = |method: &str, path: String, body: Value| {
        let refusal = operator.request(method, &format!("{path}?dryRun=All"), Some(("application/json", &body))).err();
        holds(refusal.as_ref().is_some_and(|refusal| refusal.code == 403), format!("{path}: {refusal:?}"))
    };
    for namespace in ["default", "pennant-system", "pennant-member-eu-1"] {
        let secrets = format!("/api/v1/namespaces/{namespace}/secrets");
        eventually("the refusal", || dry_run("POST", secrets.clone(), json!({"metadata": {"name": "other"}})));
    }
    dry_run("DELETE", format!("/api/v1/namespaces/{CONTENT}"), json!({"dryRun": ["All"]})).unwrap();
    dry_run("POST", format!("/api/v1/namespaces/{CONTENT}/serviceaccounts"), json!({"metadata": {"name": "a"}}))
        .unwrap();
}

#[test]
fn a_members_role_follows_its_account_and_goes_when_it_leaves() {
    let hub = hub();
    let namespace = "pennant-member-roaming";
    hub.apply(&registration("roaming", &[]));
    let old = agent(hub, namespace);
    let archive = json!({"digest": digest(b""), "secrets": ["roaming", "revision-0-1-of-1"]});
    let workload = json!({"charts": [{"name": "web", "namespace": "web", "archive": archive}]});
    hub.apply(&json!({"apiVersion": "multicluster.x-k8s.io/v1alpha1", "kind": "Work",
        "metadata": {"namespace": namespace, "name": "web"}, "spec": {"workload": workload}}));
    wait_answer(&old, "roaming", &[404]);
    wait_answer(&old, "revision-0-1-of-1", &[403]);

    let before = hub.get("rolebinding", namespace, "agent")["subjects"].take();
    hub.patch("creg", "", "roaming", &json!({"spec": {"reissue": 1}}));
    let after = hub.wait_for("rolebinding", namespace, "agent", |binding| binding["subjects"] != before);
    hub.wait_for("rolebinding", CONTENT, namespace, |binding| binding["subjects"] == after["subjects"]);
    wait_answer(&agent(hub, namespace), "roaming", &[404]);
    wait_answer(&old, "roaming", &[401, 403]);

    hub.delete("creg", "", "roaming");
    hub.wait_gone("rolebinding", CONTENT, namespace);
    hub.wait_gone("role", CONTENT, namespace);
}

#[test]
fn a_pin_outlasts_a_restart_and_a_lost_store_is_refilled_only_with_the_same_content() {
    let fleet = DISTURBED.take();
    let hub = &fleet.hub;
    let repository = ChartRepository::start(Guard::Open);
    let archive = chart("web", "1.0.0").package();
    repository.publish("web-1.0.0.tgz", &archive);
    let placed = Placed { hub, member: fleet.member("home"), name: "pinned" };
    placed.deliver(json!({"repo": repository.url(), "chart": "web", "version": "1.0.0", "interval": "1s"})).ready();
    let note = placed.get("configmap", "note");
    let piece = &pieces(placed)[0];

    repository.publish("web-1.0.0.tgz", &chart("web", "1.0.0").file("README.md", "moved").package());
    let mark = hub.audit_mark();
    fleet.operator.restart();
    hub.patch("crp", "", placed.name, &json!({"spec": {"rollout": {"maxUnavailable": 2}}}));
    assert_eq!(placed.pinned("1.0.0"), digest(&archive));
    assert_eq!(repository.server.visits().len(), 2);
    let writes = hub.pennant_writes_since(mark);
    assert!(writes.iter().all(|write| write.namespace != CONTENT), "{writes:?}");

    hub.delete("secret", CONTENT, piece);
    placed.says("SourceInvalid", "now has other content than the pinned");
    repository.publish("web-1.0.0.tgz", &archive);
    hub.wait_exists("secret", CONTENT, piece);

    let lost = hub.get("namespace", "", CONTENT)["metadata"]["uid"].take();
    hub.delete("namespace", "", CONTENT);
    hub.wait_for("namespace", "", CONTENT, |namespace| namespace["metadata"]["uid"] != lost);
    wait_answer(&agent(hub, &placed.member.namespace), piece, &[200]);
    assert_eq!(placed.pinned("1.0.0"), digest(&archive));
    assert_eq!(placed.get("configmap", "note"), note);
}

#[test]
fn the_hub_fetches_through_its_proxy() {
    let repository = ChartRepository::start(Guard::Locked);
    repository.publish("web-1.0.0.tgz", &chart("web", "1.0.0").package());
    let (proxy, tunnels) = start_proxy();
    let fleet = DISTURBED.take();
    fleet.operator.set_env(&[("HTTPS_PROXY", &proxy), ("NO_PROXY", "")]);
    fleet.operator.restart();

    let placed = Placed { hub: &fleet.hub, member: fleet.member("home"), name: "proxied" };
    let source = json!({"repo": repository.url(), "chart": "web", "version": "1.0.0"});
    placed.fetch(with(source, json!({"secretRef": placed.login(json!(repository.login))}))).pinned("1.0.0");
    let to_repository = tunnels.try_iter().filter(|target| repository.server.url.ends_with(target));
    assert_eq!(to_repository.count(), 2);
    fleet.operator.set_env(&[]);
    fleet.operator.restart();
}

/// Makes tunnels to loopback alone, and tells of each.
fn start_proxy() -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (tell, told) = mpsc::channel();
    let tunnel = move |mut client: TcpStream| -> io::Result<()> {
        let head = BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let head = head.collect::<Vec<_>>().join(" ");
        let Some(target) = head.split(' ').nth(1).filter(|target| target.starts_with("127.0.0.1:")) else {
            return Ok(());
        };
        let server = TcpStream::connect(target)?;
        tell.send(target.to_owned()).ok();
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        for (mut from, mut to) in [(client.try_clone()?, server.try_clone()?), (server, client)] {
            thread::spawn(move || {
                io::copy(&mut from, &mut to).ok();
                to.shutdown(std::net::Shutdown::Both)
            });
        }
        Ok(())
    };
    thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(tunnel(client))));
    (url, told)
}
