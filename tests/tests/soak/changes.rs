//! What users do meanwhile, and the state that must come of it.

use std::collections::BTreeSet;

use fastrand::Rng;
use pennant_testbed::{condition, eventually, eventually_within, holds, simulated::BROKEN};
use serde_json::{Value, json};

use crate::world::{PATIENCE, SIMULATED, World, apply};

pub const NAMESPACE: &str = "soak";
pub const MAX_UNAVAILABLE: usize = 2;
/// They exist before any Work, and come and go in the Works.
pub const ADOPTED: [&str; 3] = ["adopted-0", "adopted-1", "adopted-2"];
/// Works create them and pass them on, and one always lists them.
pub const KEPT: [&str; 3] = ["kept-0", "kept-1", "kept-2"];
/// A placement always means to have them, whatever slips are made with it.
pub const GUARDED: [&str; 4] = ["guarded-0", "guarded-1", "guarded-2", "guarded-3"];
/// Works create and prune them.
const PASSING: [&str; 3] = ["passing-0", "passing-1", "passing-2"];
const WORKS: usize = 3;
const BRIEF: &str = "brief-";

/// Every real member gets the same Works.
pub struct Changes<'a> {
    world: &'a World,
    random: Rng,
    works: [BTreeSet<&'static str>; WORKS],
    /// Rises with every change that needs a new value.
    serial: u64,
    content: u64,
}

fn config_map(name: &str, value: impl ToString) -> Value {
    let metadata = json!({"name": name, "namespace": NAMESPACE});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"value": value.to_string()}})
}

impl<'a> Changes<'a> {
    pub fn begin(world: &'a World, random: Rng) -> Self {
        for member in &world.fleet.members {
            member.create_namespace(NAMESPACE);
            ADOPTED.iter().for_each(|name| drop(member.create(&config_map(name, "original"))));
        }
        let works = std::array::from_fn(|work| [ADOPTED[work], KEPT[work], PASSING[work]].into());
        let mut changes = Self { world, random, works, serial: 0, content: 0 };
        changes.ask();
        changes.settle();
        changes
    }

    pub fn make_some(&mut self) {
        eventually("brief Works to be deleted", || self.delete_brief_works());
        for _ in 0..3 {
            let work = self.random.usize(..WORKS);
            let object = self.random.usize(..3);
            match self.random.u8(..10) {
                0 => self.toggle(ADOPTED[object], work),
                1 => self.toggle(PASSING[object], work),
                2 => self.hand_over(KEPT[object], work),
                3 => self.share_briefly(work),
                4 => self.change_content(),
                5 | 6 => {
                    let broken = self.random.bool();
                    self.roll_out(broken);
                }
                7 | 8 => self.slip(),
                _ => self.ask(),
            }
        }
    }

    /// Ends on a healthy revision, and waits until every cluster is as the hub says.
    pub fn settle(&mut self) {
        self.change_content();
        self.roll_out(false);
        self.place_guarded(&GUARDED, "real");
        eventually_within(PATIENCE, "the fleet to converge", || {
            self.delete_brief_works()?;
            self.converged()
        });
    }

    fn toggle(&mut self, name: &'static str, work: usize) {
        match self.works.iter().position(|names| names.contains(name)) {
            Some(holder) => self.edit(holder, |names| names.remove(name)),
            None => self.edit(work, |names| names.insert(name)),
        }
    }

    fn hand_over(&mut self, name: &'static str, to: usize) {
        self.edit(to, |names| names.insert(name));
        for other in (0..WORKS).filter(|other| *other != to) {
            self.edit(other, |names| names.remove(name));
        }
    }

    /// Delivers a Work that shares what another lists, and has an object of its own.
    fn share_briefly(&mut self, like: usize) {
        self.serial += 1;
        let own = format!("passing-brief-{}", self.serial);
        self.write(&format!("{BRIEF}{}", self.serial), self.works[like].iter().copied().chain([own.as_str()]));
    }

    /// One that has no finalizer yet is spared: it would simply be gone, and then its objects rightly stay.
    fn delete_brief_works(&self) -> Result<(), String> {
        let hub = &self.world.fleet.hub;
        for member in &self.world.fleet.members {
            for work in hub.try_list("work", &member.namespace, "")? {
                let name = work["metadata"]["name"].as_str().unwrap_or_default();
                if name.starts_with(BRIEF) && work["metadata"]["finalizers"].is_array() {
                    hub.try_delete("work", &member.namespace, name)?;
                }
            }
        }
        Ok(())
    }

    fn change_content(&mut self) {
        self.content += 1;
        (0..WORKS).for_each(|work| self.edit(work, |_| true));
    }

    fn edit(&mut self, work: usize, change: impl FnOnce(&mut BTreeSet<&'static str>) -> bool) {
        if change(&mut self.works[work]) {
            self.write(&format!("work-{work}"), self.works[work].iter().copied());
        }
    }

    fn write<'n>(&self, work: &str, names: impl Iterator<Item = &'n str>) {
        let manifests: Vec<_> = names.map(|name| config_map(name, self.content)).collect();
        for member in &self.world.fleet.members {
            let metadata = json!({"name": work, "namespace": member.namespace});
            let spec = json!({"workload": {"manifests": manifests}});
            let work = json!({"apiVersion": "multicluster.x-k8s.io/v1alpha1", "kind": "Work", "metadata": metadata, "spec": spec});
            apply(&self.world.fleet.hub, &work);
        }
    }

    /// One of the mistakes that must delete nothing.
    fn slip(&mut self) {
        match self.random.u8(..4) {
            0 => self.place_guarded(&GUARDED[..1], "real"),
            1 => self.place_guarded(&[], "real"),
            2 => self.place_guarded(&GUARDED, "rael"),
            _ => {
                let members = &self.world.fleet.members;
                let namespace = &members[self.random.usize(..members.len())].namespace;
                // It may be gone already, from the last time.
                let _ = self.world.fleet.hub.try_delete("work", namespace, "guarded");
            }
        }
    }

    fn place_guarded(&self, names: &[&str], kind: &str) {
        let hub = &self.world.fleet.hub;
        let documents: Vec<_> = names.iter().map(|name| config_map(name, "guarded").to_string()).collect();
        let mut file = config_map("guarded", documents.join("\n---\n"));
        file["metadata"]["namespace"] = json!("default");
        apply(hub, &file);
        let source = json!({"kind": "ConfigMap", "namespace": "default", "name": "guarded"});
        let spec = json!({"clusterSelector": {"matchLabels": {"kind": kind}}, "manifestsFrom": [source], "storage": self.storage()});
        apply(
            hub,
            &json!({"apiVersion": "pennant.dev/v1alpha1", "kind": "ClusterResourcePlacement", "metadata": {"name": "guarded"}, "spec": spec}),
        );
    }

    fn storage(&self) -> &'static str {
        if self.serial % 4 < 2 { "Shared" } else { "PerCluster" }
    }

    /// Only simulated members find a revision broken.
    fn roll_out(&mut self, broken: bool) {
        self.serial += 1;
        let value = format!("{} {}", self.serial, if broken { BROKEN } else { "fine" });
        for kind in ["simulated", "real"] {
            let spec = json!({
                "clusterSelector": {"matchLabels": {"kind": kind}},
                "manifests": [config_map("placed", &value)],
                "rollout": {"maxUnavailable": MAX_UNAVAILABLE},
                // A change of storage reaches all clusters at once, which the check of the budget would take for a rollout.
                "storage": if kind == "real" { self.storage() } else { "Shared" },
            });
            let placement = json!({"apiVersion": "pennant.dev/v1alpha1", "kind": "ClusterResourcePlacement", "metadata": {"name": kind}, "spec": spec});
            apply(&self.world.fleet.hub, &placement);
        }
    }

    /// Asks for a mark that each member has just been given, so that only a current answer from each can be right.
    fn ask(&mut self) {
        self.serial += 1;
        let mut mark = config_map(&format!("mark-{}", self.serial), "");
        mark["metadata"]["labels"] = json!({"serial": self.serial.to_string()});
        self.world.fleet.members.iter().for_each(|member| apply(member, &mark));
        let spec = json!({
            "clusterSelector": {"matchLabels": {"kind": "real"}},
            "namespaces": [NAMESPACE],
            "resources": [{"resource": "configmaps", "labelSelector": format!("serial={}", self.serial)}],
        });
        let metadata = json!({"name": "marks", "namespace": "pennant-fleet"});
        apply(
            &self.world.fleet.hub,
            &json!({"apiVersion": "pennant.dev/v1alpha1", "kind": "MultiClusterQuery", "metadata": metadata, "spec": spec}),
        );
    }

    fn converged(&self) -> Result<(), String> {
        let hub = &self.world.fleet.hub;
        for (resource, type_) in [("creg", "Ready"), ("work", "Ready"), ("crp", "Ready"), ("mcq", "Complete")] {
            for object in hub.try_list(resource, "", "")? {
                let state = condition(&object, type_);
                let metadata = &object["metadata"];
                let is_settled = state["status"] == "True" && state["observedGeneration"] == metadata["generation"];
                holds(
                    is_settled && metadata["deletionTimestamp"].is_null(),
                    format!("{resource} {}: {state}", metadata["name"]),
                )?;
            }
        }
        let updated = &hub.try_get("crp", "", "simulated")?["status"]["clusters"]["updated"];
        holds(updated == SIMULATED, format!("{updated} updated"))?;

        let listed: BTreeSet<_> = self.works.iter().flatten().copied().collect();
        for member in &self.world.fleet.members {
            let mut missing = listed.clone();
            for object in member.try_list("configmaps", NAMESPACE, "")? {
                let name = object["metadata"]["name"].as_str().unwrap_or_default();
                let owners = object["metadata"]["ownerReferences"].as_array().map_or(0, Vec::len);
                let is_right = match missing.remove(name) {
                    true => owners == 1 && object["data"] == config_map(name, self.content)["data"],
                    false if GUARDED.contains(&name) => owners == 1,
                    false => name == "placed" || (owners == 0 && !name.starts_with("passing")),
                };
                holds(is_right, format!("on {}: {object}", member.name))?;
            }
            holds(missing.is_empty(), format!("{} lacks {missing:?}", member.name))?;
        }
        Ok(())
    }
}
