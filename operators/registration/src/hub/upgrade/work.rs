//! The reserved Work that carries an agent's settings: how it is written, and what is kept of it.

use std::time::Instant;

use pennant_api::{
    Condition, condition,
    names::member_of,
    registration::{AgentSpec, lease::Reach},
    work::{APPLIED, RELEASE_ANNOTATION},
};
use pennant_runtime::{Digest, Item, Key, Metadata, kinds};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    bundle::{self, deployment::deployment, gateway, rights},
    hub::report::untrusted,
};

pub const RESERVED_LABEL: &str = "pennant.dev/agent-settings";
const DIGEST_ANNOTATION: &str = "pennant.dev/settings-digest";
/// Holds the default image, on the Works that are that image's present batch.
const PACED_ANNOTATION: &str = "pennant.dev/paced-image";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SettingsWork {
    pub uid: String,
    pub digest: String,
    /// The default image for which it holds a place in a batch.
    pub batch_image: Option<String>,
    pub terminating: bool,
    /// The agent's answer to this generation, if it has given one.
    pub applied: Option<Result<(), String>>,
    /// When this process saw it like this.
    pub seen: Option<Instant>,
}

#[derive(Deserialize)]
struct Object {
    metadata: Metadata,
    /// A member writes this, and a mistake in it must not hide the Work.
    #[serde(default)]
    status: Value,
}

impl SettingsWork {
    /// `None` for one in no member's namespace.
    pub fn read(item: &Item) -> Option<Self> {
        member_of(&item.key.namespace)?;
        let Object { mut metadata, status } = item.decode().ok()?;
        let conditions = Vec::<Condition>::deserialize(&status["conditions"]).unwrap_or_default();
        let applied = match condition::find(&conditions, APPLIED) {
            Some(applied) if applied.observed_generation != Some(metadata.generation) => None,
            Some(applied) if applied.is_true() => Some(Ok(())),
            Some(applied) => Some(Err(untrusted(&applied.message, 512))),
            None => None,
        };
        let terminating = metadata.is_terminating();
        let paced_image = metadata.annotations.remove(PACED_ANNOTATION).filter(|image| !image.is_empty());
        Some(Self {
            uid: item.uid.clone(),
            digest: metadata.annotations.remove(DIGEST_ANNOTATION).unwrap_or_default(),
            batch_image: if terminating { None } else { paced_image },
            terminating,
            applied,
            seen: Some(Instant::now()),
        })
    }
}

/// One member's Work, but for the image. `paced` says whether the Work takes a place in that image's batch.
pub struct WorkTemplate<'a> {
    pub key: &'a Key,
    pub agent: &'a AgentSpec,
    pub reach: Reach,
}

impl WorkTemplate<'_> {
    pub fn digest(&self, image: &str, paced: bool) -> String {
        spec_digest(&self.spec(image), paced)
    }

    pub fn render(&self, image: &str, paced: bool) -> Value {
        let spec = self.spec(image);
        json!({
            "apiVersion": kinds::WORK.api_version(),
            "kind": kinds::WORK.kind,
            "metadata": {
                "name": self.key.name,
                "namespace": self.key.namespace,
                "labels": {RESERVED_LABEL: "true"},
                "annotations": {
                    DIGEST_ANNOTATION: spec_digest(&spec, paced),
                    PACED_ANNOTATION: if paced { image } else { "" },
                    RELEASE_ANNOTATION: "the agent stays",
                },
            },
            "spec": spec,
        })
    }

    /// Not a `WorkSpec`, which would write out every default of the policy, and so change the digest.
    fn spec(&self, image: &str) -> Value {
        let mut manifests = vec![deployment(self.agent, image)];
        if self.reach == Reach::Everything {
            // A new version may need a newer CRD and other rights.
            manifests.extend([bundle::definitions(), rights::of_agent(), rights::of_queries(self.agent)].concat());
            manifests.extend(gateway::rights_up_to(self.agent.gateway.unwrap_or_default()));
        }
        json!({"workload": {"manifests": manifests}, "policy": {"prune": "None", "deletion": "None"}})
    }
}

fn spec_digest(spec: &Value, paced: bool) -> String {
    Digest::of_json(&(spec, paced)).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bundle::tests::customized_agent;
    use pennant_api::registration::names::SETTINGS_WORK;

    #[test]
    fn the_work_is_as_released() {
        let key = Key::new("pennant-member-eu", SETTINGS_WORK);
        let work =
            WorkTemplate { key: &key, agent: &customized_agent(), reach: Reach::Deployment }.render("pennant:1", true);
        assert_eq!(Digest::of_json(&work).to_string(), "b7f678867fd06721");
    }
}
