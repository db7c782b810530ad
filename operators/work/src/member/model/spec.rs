//! What a Work asks for, checked once for each generation.

mod flaws;
mod shared;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Instant,
};

use pennant_api::{
    Reason,
    work::{Policy, Removal, WorkChart, WorkSpec, Workload, stored_size, weight},
};
use pennant_expression::health;
use pennant_manifest::{Identity, hook::is_hook, pointer::Pointer};
use pennant_runtime::{Digest, Item, Outcome, placements};
use serde::Deserialize;
use serde_json::{Value, json};

use self::shared::Shared;
use super::{
    delivery::Delivery,
    hidden::Hidden,
    ignore::{self, IgnoreRule},
    manifest::{self, Manifest},
    tenant,
    undo::Undo,
};

#[derive(Clone)]
pub struct Spec {
    pub(super) digest: Digest,
    /// When the agent first saw this generation.
    pub first_seen: Instant,
    pub policy: Policy,
    /// The namespace of the team whose Work it is.
    pub tenant: Option<Arc<str>>,
    /// Those that the Work lists, and then any that its charts have rendered.
    pub manifests: Vec<Arc<Manifest>>,
    /// How many of them it lists.
    pub listed: usize,
    /// Where it has those from, if it does not hold them itself.
    shared: Option<Shared>,
    /// The bytes that the spec, and the status of what it lists, take on the hub.
    pub weight: usize,
    pub charts: Arc<[WorkChart]>,
    /// The hooks among what it lists, which are not in `manifests`. `None` unless it asks for them to be run.
    pub hooks: Option<Vec<Arc<Manifest>>>,
    pub retry: Option<String>,
    /// It returns to an earlier state, within the limits of `workload.rollback`.
    pub is_rollback: bool,
    pub undo_if_cut_off: Option<pennant_api::Duration>,
    /// Set if the spec is not the hub's, but what the member had before a change that cut the agent off.
    pub undo: Option<Arc<Undo>>,
    /// Why nothing may be applied.
    pub flaw: Option<Outcome>,
    /// The workloads that the Work's own autoscalers scale.
    pub autoscaled: HashSet<Identity>,
    pub health_rules: Vec<Arc<health::Rule>>,
    pub hidden: Arc<Hidden>,
    ignore_rules: Vec<IgnoreRule>,
    ordinals_by_name: HashMap<String, Vec<usize>>,
}

impl Spec {
    pub(super) fn read(item: &Item, delivery: &Delivery, digest: Digest, now: Instant) -> Self {
        #[derive(Deserialize)]
        struct Stored {
            #[serde(default)]
            spec: WorkSpec,
        }
        let (mut spec, flaw) = match item.decode_noting_unknown::<Stored>() {
            Ok((Stored { spec }, unknown)) => (
                spec,
                unknown.first().map(|field| flaws::too_old(&format!("the agent does not know the field {field}"))),
            ),
            Err(error) => {
                // What the Work lists must still be safe from other Works.
                let work = item.decode::<Value>().unwrap_or_default();
                let workload = serde_json::from_value(work["spec"]["workload"].clone()).unwrap_or_default();
                (
                    WorkSpec { workload, policy: None },
                    Some(flaws::too_old(&format!("the agent cannot read the spec: {}", error.cause))),
                )
            }
        };
        let labelled_team = delivery.placement.as_ref().and_then(placements::team);
        spec.workload.tenant = spec.workload.tenant.or(labelled_team.map(str::to_owned));
        let flaw = flaw.or_else(|| flaws::of_storage(&spec.workload, delivery));
        let beyond_bounds = confine(&mut spec.workload);
        Self::new(spec, flaw.or(beyond_bounds), digest, now)
    }

    fn new(spec: WorkSpec, flaw: Option<Outcome>, digest: Digest, now: Instant) -> Self {
        let weight = weight_of(&spec);
        let mut flaw = flaw.or_else(|| flaws::of_spec(&spec, weight));
        // Without a policy to go by, nothing is ever deleted.
        let careful = || Policy { prune: Removal::None, deletion: Removal::None, ..Policy::default() };
        let policy = spec.policy.unwrap_or_else(careful);
        let ignore_rules = match policy.ignore.iter().map(IgnoreRule::parse).collect() {
            Ok(rules) => rules,
            Err(error) => {
                flaw.get_or_insert(Outcome::stalled(Reason::InvalidSpec, format!("policy.ignore: {error}")));
                Vec::new()
            }
        };
        let health_rules = health::compile(&policy.health).unwrap_or_else(|error| {
            flaw.get_or_insert(Outcome::stalled(Reason::InvalidSpec, error));
            Vec::new()
        });
        let hidden = Arc::new(Hidden::new(&spec.workload.hidden));
        let default_namespace = spec.workload.default_namespace.as_deref().unwrap_or("default");
        let shared = |reference| Shared::awaited(reference, default_namespace);
        let mut read = Self {
            shared: spec.workload.shared.map(shared),
            digest,
            first_seen: now,
            policy,
            tenant: spec.workload.tenant.as_deref().map(Arc::from),
            manifests: Vec::with_capacity(spec.workload.manifests.len()),
            listed: 0,
            weight,
            charts: spec.workload.charts.into(),
            hooks: spec.workload.hooks.then(Vec::new),
            retry: spec.workload.retry,
            is_rollback: spec.workload.rollback,
            undo_if_cut_off: spec.workload.undo_if_cut_off,
            undo: None,
            flaw,
            autoscaled: HashSet::new(),
            health_rules,
            hidden,
            ignore_rules,
            ordinals_by_name: HashMap::new(),
        };
        read.list(spec.workload.manifests, default_namespace);
        read
    }

    fn list(&mut self, manifests: Vec<Value>, default_namespace: &str) {
        for mut body in manifests {
            let manifest = Arc::new(Manifest::new(&mut body, default_namespace));
            match &mut self.hooks {
                Some(hooks) if manifest.flaw.is_none() && is_hook(&body) => hooks.push(manifest),
                _ => self.add(manifest),
            }
        }
        self.listed = self.manifests.len();
    }

    /// It has no charts and no hooks, since neither may be able to run without a network.
    pub fn undoing(undo: Arc<Undo>, manifests: Vec<Manifest>, policy: &Policy, now: Instant) -> Self {
        let policy = Policy { prune: policy.prune.min(Removal::Created), ..policy.clone() };
        let mut spec =
            Self::new(WorkSpec { policy: Some(policy), ..WorkSpec::default() }, None, Digest::default(), now);
        manifests.into_iter().for_each(|manifest| spec.add(Arc::new(manifest)));
        Self { listed: spec.manifests.len(), is_rollback: true, undo: Some(undo), ..spec }
    }

    pub fn add(&mut self, manifest: Arc<Manifest>) {
        if manifest.identity.is("autoscaling", "HorizontalPodAutoscaler") {
            self.autoscaled.insert(manifest::scale_target(&manifest.identity.namespace, &manifest.body()));
        }
        self.ordinals_by_name.entry(manifest.identity.name.clone()).or_default().push(self.manifests.len());
        self.manifests.push(manifest);
    }

    pub fn has_waves(&self) -> bool {
        self.manifests.iter().any(|manifest| manifest.wave != 0)
    }

    /// Whether the object is left as it is, if it exists. An earlier CRD could drop fields from stored objects.
    pub fn never_changes(&self, object: &Identity) -> bool {
        self.is_rollback && manifest::is_crd(object)
    }

    /// Whether the object is released, whatever the policy.
    pub fn never_deletes(&self, object: &Identity) -> bool {
        self.is_rollback && manifest::holds_data(object)
    }

    /// Whether it has charts, or asks for hooks to be run.
    pub fn has_releases(&self) -> bool {
        !self.charts.is_empty() || self.hooks.is_some()
    }

    pub fn manifest_of(&self, object: &Identity) -> Option<&Manifest> {
        self.manifests_named(&object.name).find(|Manifest { identity, .. }| {
            identity.is(&object.group, &object.kind)
                && (object.namespace.is_empty() || identity.namespace == object.namespace)
        })
    }

    pub fn manifests_named(&self, name: &str) -> impl Iterator<Item = &Manifest> + use<'_> {
        self.ordinals_by_name.get(name).into_iter().flatten().map(|ordinal| &*self.manifests[*ordinal])
    }

    pub fn lists_any(&self, matches: impl Fn(&Identity) -> bool) -> bool {
        self.manifests.iter().any(|manifest| matches(&manifest.identity))
    }

    /// The fields of an object that `policy.ignore` names.
    pub fn ignored_fields(&self, object: &Identity, plural: &str) -> Vec<Pointer> {
        ignore::ignored_fields(&self.ignore_rules, object, plural)
    }
}

/// Takes from a team's Work what reaches beyond its namespace. Returns why it may not be applied, if it may not.
fn confine(workload: &mut Workload) -> Option<Outcome> {
    let own = workload.tenant.clone()?;
    let flaw = tenant::flaw(&own, workload);
    workload.undo_if_cut_off = None;
    workload.charts.retain(|chart| chart.namespace == own);
    workload.charts.iter_mut().for_each(|chart| chart.create_namespace = false);
    workload.default_namespace.get_or_insert(own);
    flaw
}

fn weight_of(WorkSpec { workload, policy }: &WorkSpec) -> usize {
    let charts = workload.charts.iter().map(stored_size);
    workload.manifests.iter().map(weight).chain(charts).sum::<usize>() + stored_size(&json!(policy))
}
