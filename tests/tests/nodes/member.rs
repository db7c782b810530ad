//! The member's part in the story.

use pennant_testbed::*;
use serde_json::{Value, json};

use crate::{
    images::{helm_install, pennant_image},
    shop::{NAMESPACE, Shop},
    whole::{HUB_HOST, WholeCluster},
};

const NAME: &str = "eu-1";

fn register(hub: &Api) -> Value {
    hub.apply(&registration(NAME, &[]));
    hub.wait_exists("secret", NAMESPACE, "join")
}

fn wait_ready(hub: &WholeCluster) {
    let registration = hub.wait_condition("creg", "", NAME, "Ready");
    assert_eq!(registration["status"]["hubServer"], format!("https://{HUB_HOST}:{}", hub.port()));
}

pub fn join_with_agent_yaml(hub: &WholeCluster, member: &WholeCluster) {
    member.kubectl(["apply", "-f", "-"]).stdin(secret_text(&register(hub), "agent.yaml")).ok();
    wait_ready(hub);
    member.wait_pods(Role::Agent, 1, &pennant_image("one"));
}

pub fn join_with_chart(hub: &WholeCluster, member: &WholeCluster) {
    let kubeconfig = scratch_file("join.kubeconfig", secret_text(&register(hub), "kubeconfig"));
    helm_install(member, Role::Agent).args([format!("--set-file=join.kubeconfig={kubeconfig}")]).ok();
    wait_ready(hub);
    member.restart_controllers();
}

fn ask_for_image(hub: &Api, tag: &str) {
    hub.patch("creg", "", NAME, &json!({"spec": {"agent": {"image": pennant_image(tag)}}}));
}

pub fn roll_agent(hub: &WholeCluster, member: &WholeCluster) {
    ask_for_image(hub, "two");
    member.wait_pods(Role::Agent, 1, &pennant_image("two"));
    wait_ready(hub);
}

pub fn survive_a_broken_agent(hub: &WholeCluster, member: &WholeCluster, shop: &Shop) {
    let working = member.pods(Role::Agent).remove(0);
    ask_for_image(hub, "broken");
    eventually("the broken agent has failed to start", || {
        let pods = json!(member.pods(Role::Agent));
        let crashed = |pod: &Value| pod["status"]["containerStatuses"][0]["lastState"]["terminated"].is_object();
        holds(pods.as_array().unwrap().iter().any(crashed), &pods)
    });
    shop.query(hub, "while-broken");

    // Only the old agent can carry out the way back.
    ask_for_image(hub, "two");
    let pods = member.wait_pods(Role::Agent, 1, &pennant_image("two"));
    assert_eq!(pods[0]["metadata"]["uid"], working["metadata"]["uid"]);
    wait_ready(hub);
}

pub fn leave(hub: &WholeCluster, member: &WholeCluster) {
    let installed = hub.get("configmap", NAMESPACE, "agent")["data"]["agent.yaml"].as_str().unwrap().to_owned();
    hub.kubectl(["delete", "creg", NAME]).ok();
    member.kubectl(["delete", "--ignore-not-found", "-f", "-"]).stdin(installed).ok();
    hub.wait_gone("namespace", "", NAMESPACE);
}

/// The careless way: the registration and its Work are still there.
pub fn uninstall_chart(member: &WholeCluster) {
    member.prove_collector("appliedworks");
    member.helm(["uninstall", "pennant-agent", "-n", "pennant-agent"]).ok();
    member.kubectl(["delete", "crd", "appliedworks.multicluster.x-k8s.io"]).ok();
    eventually("the agent is gone", || holds(member.list("pods", "pennant-agent").is_empty(), "a pod"));
}
