//! The agent's Deployment.

use k8s_openapi::{
    api::{
        apps::v1::{Deployment, DeploymentSpec, DeploymentStrategy, RollingUpdateDeployment},
        core::v1::{
            Capabilities, Container, ContainerPort, EnvVar, HTTPGetAction, LocalObjectReference, PodSecurityContext,
            PodSpec, PodTemplateSpec, Probe, SeccompProfile, SecurityContext, Toleration,
        },
    },
    apimachinery::pkg::{
        apis::meta::v1::{LabelSelector, ObjectMeta},
        util::intstr::IntOrString,
    },
};
use pennant_api::{
    Labels,
    names::AGENT_NAMESPACE,
    registration::{self, AgentSpec, Resources, names::AGENT},
};
use serde_json::Value;

use crate::object::{self, to_json};

pub const CONTAINER: &str = "agent";
/// Tells a pod which image it runs, so that an old pod never vouches for a new image.
pub const IMAGE_VARIABLE: &str = "PENNANT_RUNNING_IMAGE";
const PORT_NAME: &str = "http";

pub fn deployment(agent: &AgentSpec, image: &str) -> Value {
    let labels = Labels::from([("app.kubernetes.io/name".into(), AGENT.into())]);
    // The old agent goes only once a new one has reached the hub, so a broken image can be taken back.
    let strategy = DeploymentStrategy {
        type_: Some("RollingUpdate".into()),
        rolling_update: Some(RollingUpdateDeployment {
            max_surge: Some(IntOrString::Int(1)),
            max_unavailable: Some(IntOrString::Int(0)),
        }),
    };
    let mut deployment = to_json(&Deployment {
        metadata: ObjectMeta { labels: Some(labels.clone()), ..object::namespaced(AGENT_NAMESPACE, AGENT) },
        spec: Some(DeploymentSpec {
            replicas: Some(agent.replicas),
            selector: LabelSelector { match_labels: Some(labels.clone()), ..LabelSelector::default() },
            strategy: Some(strategy),
            template: PodTemplateSpec {
                metadata: Some(ObjectMeta { labels: Some(labels), ..ObjectMeta::default() }),
                spec: Some(pod(agent, image)),
            },
            ..DeploymentSpec::default()
        }),
        status: None,
    });
    // k8s-openapi's Quantity is always text, and would write `cpu: 2` as `cpu: "2"`, which has another digest.
    let resources = agent.resources.clone().unwrap_or_else(default_resources);
    deployment["spec"]["template"]["spec"]["containers"][0]["resources"] = to_json(&resources);
    deployment
}

fn default_resources() -> Resources {
    Resources {
        requests: [("cpu".into(), "10m".into()), ("memory".into(), "32Mi".into())].into(),
        limits: [("memory".into(), "512Mi".into())].into(),
    }
}

fn pod(agent: &AgentSpec, image: &str) -> PodSpec {
    let mut pod = PodSpec {
        service_account_name: Some(AGENT.into()),
        security_context: Some(PodSecurityContext {
            run_as_non_root: Some(true),
            seccomp_profile: Some(SeccompProfile { type_: "RuntimeDefault".into(), localhost_profile: None }),
            ..PodSecurityContext::default()
        }),
        containers: vec![container(image)],
        ..PodSpec::default()
    };
    if !agent.node_selector.is_empty() {
        pod.node_selector = Some(agent.node_selector.clone());
    }
    if !agent.tolerations.is_empty() {
        pod.tolerations = Some(agent.tolerations.iter().cloned().map(toleration).collect());
    }
    if !agent.image_pull_secrets.is_empty() {
        let secrets = agent.image_pull_secrets.iter().map(|secret| LocalObjectReference { name: secret.name.clone() });
        pod.image_pull_secrets = Some(secrets.collect());
    }
    pod
}

fn toleration(spec: registration::Toleration) -> Toleration {
    let registration::Toleration { key, operator, value, effect, toleration_seconds } = spec;
    Toleration { key, operator, value, effect, toleration_seconds }
}

fn container(image: &str) -> Container {
    Container {
        name: CONTAINER.into(),
        image: Some(image.into()),
        args: Some(vec!["agent".into(), "--http-addr=:8080".into()]),
        env: Some(vec![EnvVar { name: IMAGE_VARIABLE.into(), value: Some(image.into()), value_from: None }]),
        ports: Some(vec![ContainerPort { name: Some(PORT_NAME.into()), container_port: 8080, ..Default::default() }]),
        liveness_probe: Some(probe("/healthz")),
        readiness_probe: Some(Probe { period_seconds: Some(5), ..probe("/readyz") }),
        security_context: Some(SecurityContext {
            allow_privilege_escalation: Some(false),
            capabilities: Some(Capabilities { drop: Some(vec!["ALL".into()]), add: None }),
            read_only_root_filesystem: Some(true),
            ..SecurityContext::default()
        }),
        ..Container::default()
    }
}

fn probe(path: &str) -> Probe {
    let port = IntOrString::String(PORT_NAME.into());
    Probe {
        http_get: Some(HTTPGetAction { path: Some(path.into()), port, ..HTTPGetAction::default() }),
        timeout_seconds: Some(5),
        ..Probe::default()
    }
}
