//! What `logs` and `kubeconfig` share: the way to members through the gateway, and the flags that choose them.

use anyhow::{anyhow, ensure};
use pennant_api::{LabelSelector, gateway::GROUP};
use pennant_runtime::{
    Cluster, Error, Path, Rendering,
    cluster::{Call, JSON},
    kinds::GATEWAY_MEMBER,
    text,
};
use serde_json::{Value, json};

use crate::pack::output;

const GATEWAY_DOWN: &str = "the gateway does not answer; see its pods in the hub's namespace pennant-system";

#[derive(clap::Args)]
pub struct Clusters {
    /// Only clusters with these labels, such as env=prod [default: all that you may reach]
    #[arg(long, value_name = "SELECTOR")]
    clusters: Option<LabelSelector>,
    /// Only the cluster of this name; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = output::label, conflicts_with = "clusters")]
    pub cluster: Vec<String>,
}

/// The gateway's path for all namespaces, or for one.
#[derive(Clone)]
pub struct Reach {
    pub hub: Cluster,
    pub namespace: Option<String>,
}

impl Reach {
    /// The path for all namespaces if the user has a role there, and else that for `namespace`.
    pub async fn widest(hub: Cluster, namespace: &str, chosen: &Clusters) -> anyhow::Result<Self> {
        let reviews = Path::group_version("authorization.k8s.io", "v1").join("selfsubjectaccessreviews");
        for verb in ["read", "debug"] {
            let name = chosen.cluster.first();
            let asked =
                json!({"verb": verb, "group": GROUP, "resource": "members", "subresource": "proxy", "name": name});
            let review = hub.create(&reviews, &json!({"spec": {"resourceAttributes": asked}})).await;
            let review = review.map_err(|error| anyhow!("cannot ask the hub: {}", error.cause))?;
            if review.decode::<Value>()?["status"]["allowed"] == true {
                return Ok(Self { hub, namespace: None });
            }
        }
        Ok(Self { hub, namespace: Some(namespace.to_owned()) })
    }

    fn collection(&self) -> Path {
        self.namespace.as_ref().map_or_else(|| GATEWAY_MEMBER.all(), |namespace| GATEWAY_MEMBER.within(namespace))
    }

    /// Where a member's API begins.
    pub fn root_of(&self, member: &str) -> Path {
        self.collection().join(member).join("proxy")
    }

    /// Named members are each read by name, which a role for only those allows.
    pub async fn members(&self, chosen: &Clusters) -> anyhow::Result<Vec<String>> {
        for name in &chosen.cluster {
            let path = self.collection().join(name);
            let call = Call::get(&path, JSON);
            match self.hub.call(&call).await {
                Err(error) if error.is_not_found() && is_the_gateways(&error) => return Err(self.unknown(name).await),
                read => read.map_err(|error| self.explain(error))?,
            };
        }
        let mut names = chosen.cluster.clone();
        if names.is_empty() {
            let selector = chosen.clusters.clone().unwrap_or_default();
            let listed = self.hub.list(&self.collection().labelled(&selector), Rendering::Objects).await;
            names.extend(listed.map_err(|error| self.explain(error))?.into_iter().map(|member| member.key.name));
            let which =
                chosen.clusters.as_ref().map(|selector| format!(" whose labels match {selector}")).unwrap_or_default();
            let whose = self.namespace.as_ref().map(|name| format!(" that the namespace {name} may reach"));
            let hint = if chosen.clusters.is_some() { "; a name goes with --cluster" } else { "" };
            ensure!(!names.is_empty(), "the hub has no member{which}{}{hint}", whose.unwrap_or_default());
        }
        names.sort();
        names.dedup();
        Ok(names)
    }

    async fn unknown(&self, name: &str) -> anyhow::Error {
        let members = self.hub.list(&self.collection(), Rendering::Objects).await.unwrap_or_default();
        match text::nearest(name, members.iter().map(|member| member.key.name.as_str())) {
            Some(meant) => anyhow!("the hub has no member {name}; did you mean {meant}?"),
            None => anyhow!("the hub has no member {name}"),
        }
    }

    fn explain(&self, error: Error) -> anyhow::Error {
        let cause = &error.cause;
        match (error.code(), &self.namespace) {
            _ if is_the_gateways(&error) => anyhow!("{cause}"),
            (Some(404), _) => anyhow!(
                "this cluster has no gateway; use the hub's context, and there set the chart's value gateway.enabled \
                 or apply config/gateway"
            ),
            (Some(500..), _) => anyhow!(GATEWAY_DOWN),
            (Some(403), None) => anyhow!(
                "{cause}; have the ClusterRole pennant:gateway-reader bound for the whole hub or, if you have it in one \
                 namespace, add -n NAMESPACE; a role for certain members needs --cluster"
            ),
            (Some(403), Some(namespace)) => {
                anyhow!(
                    "you may not read the namespace {namespace} through the gateway; choose another with -n, add --cluster \
                 if your role is for certain members, or have the ClusterRole pennant:gateway-reader bound \
                 in the hub's namespace {namespace}"
                )
            }
            _ => anyhow!("cannot ask the hub: {cause}"),
        }
    }
}

/// The gateway's own refusals name the fix. Those of the API server before it do not.
fn is_the_gateways(error: &Error) -> bool {
    error.status().is_some_and(|status| !status.reason.is_empty() && status.details.is_none())
}

/// Why a request for a member has failed.
pub fn cause_of(error: &Error) -> String {
    match error.status() {
        Some(status)
            if status.code == 503 && (status.reason.is_empty() || status.message.starts_with("error trying")) =>
        {
            GATEWAY_DOWN.into()
        }
        None if error.to_string().contains("error reading a body") => "the connection broke".into(),
        _ => error.cause.to_string(),
    }
}
