//! Puts the agent on a member and takes it off again, for `spec.bootstrap`, `pennant join` and `pennant leave`.

use pennant_api::{
    gateway::Level,
    names::{AGENT_NAMESPACE, STATE_NAMESPACE},
    registration::{
        AgentSpec,
        names::{AGENT, HUB_CREDENTIAL_SECRET, HUB_JOIN_SECRET, KUBECONFIG_KEY},
    },
};
use pennant_manifest::tracking;
use pennant_runtime::{Cluster, Error, Kind, Path, Rendering, Result, error::Cause, kinds};
use serde_json::Value;

use crate::{
    bundle::{self, gateway, rights},
    kubeconfig::Kubeconfig,
    secret,
};

const ADMISSION: &str = "admissionregistration.k8s.io";
static POLICY: Kind = Kind::cluster_scoped(ADMISSION, "v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies");
static POLICY_BINDING: Kind =
    Kind::cluster_scoped(ADMISSION, "v1", "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings");

static KINDS: [&Kind; 11] = [
    &kinds::NAMESPACE,
    &kinds::CRD,
    &POLICY,
    &POLICY_BINDING,
    &kinds::SERVICE_ACCOUNT,
    &kinds::CLUSTER_ROLE,
    &kinds::CLUSTER_ROLE_BINDING,
    &kinds::ROLE,
    &kinds::ROLE_BINDING,
    &kinds::SECRET,
    &kinds::DEPLOYMENT,
];

/// A cluster's id: the UID of its kube-system namespace.
pub async fn cluster_id(cluster: &Cluster) -> Result<String> {
    let namespace = cluster.get(&kinds::NAMESPACE.named("", "kube-system")).await?;
    let missing = || Error::new("identify the cluster", Cause::Malformed("it has no namespace kube-system".into()));
    namespace.map(|namespace| namespace.uid).ok_or_else(missing)
}

/// Applies as `kubectl apply --server-side` does, so that either can follow the other. An agent that
/// [`is_managed_elsewhere`] gets only its Secret.
pub async fn apply(member: &Cluster, agent_yaml: &str) -> Result<()> {
    let mut objects: Vec<Value> =
        serde_saphyr::from_multiple(agent_yaml).map_err(|_| unreadable("it is not YAML".into()))?;
    if is_managed_elsewhere(member).await? {
        objects.retain(|object| object["kind"] == *kinds::SECRET.kind);
    }
    let paths = objects.iter().map(path_of).collect::<Result<Vec<_>>>()?;
    for (object, path) in objects.iter().zip(paths) {
        member.apply(&path.param("fieldManager", "kubectl"), object).await?;
    }
    Ok(())
}

fn path_of(object: &Value) -> Result<Path> {
    let kind = KINDS.iter().find(|kind| object["kind"] == *kind.kind);
    let kind = kind.ok_or_else(|| unreadable(format!("this version does not know the kind {}", object["kind"])))?;
    let namespace = object["metadata"]["namespace"].as_str().unwrap_or_default();
    let name = object["metadata"]["name"].as_str().unwrap_or_default();
    Ok(kind.named(namespace, name))
}

fn unreadable(why: String) -> Error {
    Error::new("read agent.yaml", Cause::Malformed(why))
}

/// An object in the agent's namespace; null if there is none.
pub(crate) async fn read(member: &Cluster, kind: &Kind, name: &str) -> Result<Value> {
    member.get(&kind.named(AGENT_NAMESPACE, name)).await?.map_or(Ok(Value::Null), |found| found.decode())
}

/// The name under which the agent on this cluster has joined, or is about to.
pub async fn member_name(member: &Cluster) -> Result<Option<String>> {
    for name in [HUB_CREDENTIAL_SECRET, HUB_JOIN_SECRET] {
        let text = secret::text(&read(member, &kinds::SECRET, name).await?, KUBECONFIG_KEY);
        if let Some(kubeconfig) = text.and_then(|text| Kubeconfig::parse(&text).ok()) {
            return Ok(Some(kubeconfig.cluster));
        }
    }
    Ok(None)
}

/// Whether the cluster has the agent's namespace.
pub async fn is_present(member: &Cluster) -> Result<bool> {
    Ok(member.get(&kinds::NAMESPACE.named("", AGENT_NAMESPACE)).await?.is_some())
}

/// Whether the agent on this cluster has stored a credential.
pub async fn has_credential(member: &Cluster) -> Result<bool> {
    Ok(!read(member, &kinds::SECRET, HUB_CREDENTIAL_SECRET).await?.is_null())
}

/// Whether Helm or a GitOps tool installed the agent.
pub async fn is_managed_elsewhere(member: &Cluster) -> Result<bool> {
    Ok(is_managed(&read(member, &kinds::DEPLOYMENT, AGENT).await?))
}

pub(crate) fn is_managed(object: &Value) -> bool {
    tracking::helm_release(object).is_some()
        || tracking::trackers(object).next().is_some()
        || object["metadata"]["labels"]["app.kubernetes.io/managed-by"] == "Helm"
}

/// The agent's objects in the stages in which they can be deleted, each once the one before is gone.
///
/// Deleting the AppliedWork CRD releases whatever Works still hold, which its admission policy must outlast. An
/// aggregated ClusterRole goes before its parts: Kubernetes applies it whenever they change, which would create it again.
pub async fn removal_stages(member: &Cluster) -> Result<[Vec<Path>; 3]> {
    let mut objects = [bundle::definitions(), rights::of_agent(), rights::of_queries(&AgentSpec::default())].concat();
    objects.extend(gateway::rights_up_to(Level::Debug));
    let bindings = kinds::CLUSTER_ROLE_BINDING.all().labelled(rights::WORK_BINDING_LABEL);
    for binding in member.list(&bindings, Rendering::Objects).await? {
        objects.extend(rights::granting(binding.decode::<Value>()?["roleRef"]["name"].as_str().unwrap_or_default()));
    }
    // The agent's own goes last, since it is what tells a second try that there is something left to remove.
    objects.extend([STATE_NAMESPACE, AGENT_NAMESPACE].map(bundle::namespace));
    let is_early = |object: &&Value| object["kind"] == *kinds::CRD.kind || object["aggregationRule"].is_object();
    let (early, rest): (Vec<_>, Vec<_>) = objects.iter().partition(is_early);
    let paths = |objects: Vec<&Value>| objects.into_iter().map(path_of).collect::<Result<Vec<_>>>();
    Ok([vec![kinds::DEPLOYMENT.named(AGENT_NAMESPACE, AGENT)], paths(early)?, paths(rest)?])
}
