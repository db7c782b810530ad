//! Carries changes of `spec.agent` to a joined member in a reserved Work, and paces a new default image.
//!
//! The Work exists from the change until the new agent is back. It can only release, never delete.

mod plan;

use std::collections::HashMap;

use pennant_api::{
    Condition, condition,
    names::member_of,
    registration::{AgentSpec, lease::Reach, names::SETTINGS_WORK},
    work::{APPLIED, RELEASE_ANNOTATION},
};
use pennant_runtime::{Cache, Cluster, Item, Key, Queue, Result, Watch, kinds};
use serde_json::{Value, json};

pub use self::plan::is_routine;
use self::plan::{Delivery, Situation, Step};
use super::{
    Hub,
    observe::{Observed, Registration},
    report::Finding,
};
use crate::{
    bundle::{self, deployment::deployment, rights},
    digest,
};

const RESERVED_LABEL: &str = "pennant.dev/agent-settings";
const DIGEST_ANNOTATION: &str = "pennant.dev/settings-digest";
/// Holds the default image, on the Works that are that image's present batch.
const PACED_ANNOTATION: &str = "pennant.dev/paced-image";

pub struct Upgrades {
    works: Cache<Delivery>,
    /// How many more members the present batch may take. Held until the Work that takes a place is written.
    places: tokio::sync::Mutex<usize>,
}

impl Upgrades {
    /// `batch_ended` is called when the last member leaves a batch, which the others wait for.
    pub fn watch(hub: &Cluster, queue: Queue<String>, batch_ended: impl Fn() + Send + 'static) -> Self {
        let watch = Watch::new(hub, kinds::WORK.all().labelled(RESERVED_LABEL).only(SETTINGS_WORK)).page_size(50);
        let mut sizes = HashMap::<String, usize>::new();
        let works = Cache::start(watch, reduce, move |key, old, new| {
            queue.add(member_of(&key.namespace).unwrap_or_default().to_owned());
            let [left, entered] = [old, new].map(|work| work?.paced.clone());
            if let Some(image) = entered {
                *sizes.entry(image).or_default() += 1;
            }
            if let Some(size) = left.and_then(|image| sizes.get_mut(&image)) {
                *size -= 1;
                if *size == 0 {
                    batch_ended();
                }
            }
        });
        Self { works, places: tokio::sync::Mutex::default() }
    }

    pub async fn current(&self) {
        self.works.current().await;
    }

    /// Whether a member got the image and is not back.
    fn awaits_any(&self, image: &str) -> bool {
        self.works.values().iter().any(|work| work.paced.as_deref() == Some(image))
    }
}

fn reduce(item: &Item) -> Option<Delivery> {
    member_of(&item.key.namespace)?;
    let work: Value = item.decode().ok()?;
    let (metadata, conditions) = (&work["metadata"], work["status"]["conditions"].clone());
    let conditions: Vec<Condition> = serde_json::from_value(conditions).unwrap_or_default();
    let applied = condition::find(&conditions, APPLIED)
        .filter(|applied| applied.observed_generation == metadata["generation"].as_i64());
    let terminating = metadata["deletionTimestamp"].is_string();
    let note = |key: &str| metadata["annotations"][key].as_str().map(str::to_owned);
    Some(Delivery {
        uid: item.uid.clone(),
        digest: note(DIGEST_ANNOTATION).unwrap_or_default(),
        paced: note(PACED_ANNOTATION).filter(|image| !terminating && !image.is_empty()),
        terminating,
        applied: applied.map(|applied| {
            if applied.is_true() { Ok(()) } else { Err(super::report::untrusted(&applied.message, 512)) }
        }),
    })
}

/// Returns the condition `AgentCurrent`, for a member that has reported.
pub(super) async fn reconcile(hub: &Hub, registration: &Registration, seen: &Observed) -> Result<Option<Finding>> {
    let Some(report) = &seen.report else { return Ok(None) };
    let (key, default_image) = (Key::new(registration.namespace(), SETTINGS_WORK), &hub.options.agent_image);
    let (agent, delivery) = (&registration.spec.agent, hub.upgrades.works.get(&key));
    let reach = report.install.as_ref().map(|install| install.reach).unwrap_or_default();
    let work_for = |image: &str, paced: bool| work(&key, agent, reach, image, paced);
    let mut situation = Situation {
        registration,
        report,
        connected: seen.connected,
        default_image,
        delivery: delivery.as_deref(),
        has_place: false,
        digest_for: &|image, paced| {
            work_for(image, paced)["metadata"]["annotations"][DIGEST_ANNOTATION].as_str().unwrap_or_default().to_owned()
        },
    };
    let mut places = None;
    if situation.wants_place() {
        let mut left = hub.upgrades.places.lock().await;
        if !hub.upgrades.awaits_any(default_image) {
            *left = (hub.registrations.values().len() / 10).max(1);
        }
        situation.has_place = *left > 0;
        places = Some(left).filter(|_| situation.has_place);
    }

    let (step, finding) = situation.plan();
    let path = kinds::WORK.named(&key.namespace, &key.name);
    match step {
        Step::Rest => {}
        Step::Deliver { image, paced } => {
            let work = work_for(&image, paced);
            // Creating fails on a Work of that name that is not the hub's, where applying would take it.
            let written = match &delivery {
                Some(_) => hub.cluster.apply(&path, &work).await?,
                None => hub.cluster.create(&kinds::WORK.within(&key.namespace), &work).await?,
            };
            hub.upgrades.works.remember(&written);
            places.iter_mut().for_each(|left| **left -= 1);
        }
        Step::Withdraw { uid } => hub.cluster.delete(&path, &uid).await?,
    }
    Ok(Some(finding))
}

fn work(key: &Key, agent: &AgentSpec, reach: Reach, image: &str, paced: bool) -> Value {
    let mut manifests = vec![deployment(agent, image)];
    if reach == Reach::Everything {
        // A new version may need a newer CRD and other rights.
        manifests.extend([bundle::definitions(), rights::of_agent(), rights::of_queries(agent)].concat());
    }
    let spec = json!({"workload": {"manifests": manifests}, "policy": {"prune": "None", "deletion": "None"}});
    let annotations = json!({
        DIGEST_ANNOTATION: digest::of_value(&json!([spec, paced])),
        PACED_ANNOTATION: if paced { image } else { "" },
        RELEASE_ANNOTATION: "the agent stays",
    });
    json!({
        "apiVersion": kinds::WORK.api_version(),
        "kind": "Work",
        "metadata": {
            "name": key.name,
            "namespace": key.namespace,
            "labels": {RESERVED_LABEL: "true"},
            "annotations": annotations,
        },
        "spec": spec,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_work_is_as_released() {
        let key = Key::new("pennant-member-eu", SETTINGS_WORK);
        let work = work(&key, &crate::bundle::tests::customized_agent(), Reach::Deployment, "pennant:1", true);
        assert_eq!(pennant_runtime::Digest::of_json(&work).to_string(), "b7f678867fd06721");
    }
}
