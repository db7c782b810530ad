//! Runs the real `reconcile` against a hub in memory, for the simulation of the planners.

mod caches;
mod hub;

use parking_lot::Mutex;
use pennant_runtime::{
    Key,
    claims::{Claims, ClaimsLink, Inquiry},
};
use pennant_store::Store;

use self::{caches::Caches, hub::SimulatedHub};
use crate::{
    pending_changes::PendingChanges,
    reconcile::{self, Memory},
};

/// One process of the placement operator. A restart is a new one.
pub struct Operator {
    memory: Memory,
    caches: Mutex<Caches>,
}

impl Default for Operator {
    fn default() -> Self {
        // There is no queue: the caller says which placement has a pass, and when.
        Self { memory: Memory::new(PendingChanges::new(|_, _| {}, ClaimsLink::default())), caches: Mutex::default() }
    }
}

impl Operator {
    /// Catches up with every change to the hub, and makes one pass over one placement, live or deleted.
    pub fn reconcile(&mut self, placement: &str, hub: &mut Store) {
        self.caches.get_mut().catch_up(hub, &self.memory);
        // Back-off has jitter, and a history must play the same each time.
        let callers_seed = fastrand::get_seed();
        fastrand::seed(hub.version());

        let hub = SimulatedHub::new(hub, &self.caches, &self.memory);
        // A pass that fails leaves nothing to do but to make another, which is up to the caller.
        let _ = futures::executor::block_on(reconcile::run(&hub, &Key::new("", placement)));

        fastrand::seed(callers_seed);
    }

    /// What the placements want of the objects that a member is about to delete.
    pub fn claims(&mut self, inquiry: &Inquiry, hub: &mut Store) -> Claims {
        self.caches.get_mut().catch_up(hub, &self.memory);
        reconcile::claims(&SimulatedHub::new(hub, &self.caches, &self.memory), inquiry)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use pennant_api::{
        Reason,
        names::member_namespace,
        registration::{CONNECTED, JOINED},
        work::{APPLIED, AVAILABLE},
    };
    use pennant_store::{is_terminating, key_of};
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::config_map;

    const PLACEMENT: &str = "ClusterResourcePlacement";

    fn true_conditions(types: [&str; 2], generation: &Value) -> Value {
        json!(types.map(|type_| json!({
            "type": type_, "status": "True", "reason": type_, "message": "",
            "observedGeneration": generation, "lastTransitionTime": "2020-01-01T00:00:00Z",
        })))
    }

    /// The clusters `eu` and `us`, and the placement `shop` of the file in the ConfigMap `files`.
    fn hub() -> Store {
        let mut hub = Store::default();
        for name in ["eu", "us"] {
            let conditions = true_conditions([JOINED, CONNECTED], &json!(1));
            let status = json!({"namespace": member_namespace(name), "conditions": conditions});
            hub.create(json!({"kind": "ClusterRegistration", "metadata": {"name": name}, "status": status})).unwrap();
        }
        let metadata = json!({"namespace": "default", "name": "files"});
        hub.create(json!({"kind": "ConfigMap", "metadata": metadata, "data": {"a": config_map("a").to_string()}}))
            .unwrap();
        let source = json!({"kind": "ConfigMap", "namespace": "default", "name": "files"});
        let spec = json!({"clusterSelector": {}, "manifestsFrom": [source]});
        hub.create(json!({"kind": PLACEMENT, "metadata": {"name": "shop"}, "spec": spec})).unwrap();
        hub
    }

    /// Passes a second apart, between which the members report success and finish with deleted Works.
    fn run(operator: &mut Operator, hub: &mut Store, passes: usize) {
        for _ in 0..passes {
            operator.reconcile("shop", hub);
            hub.clock.advance(Duration::from_secs(1));
            for key in hub.list("Work").map(key_of).collect::<Vec<_>>() {
                let report = |work: &mut Value| {
                    work["status"]["conditions"] =
                        true_conditions([APPLIED, AVAILABLE], &work["metadata"]["generation"]);
                    if is_terminating(work) {
                        work["metadata"]["finalizers"] = json!([]);
                    }
                };
                hub.update("Work", &key, report).unwrap();
            }
        }
    }

    fn delivered(hub: &Store) -> Vec<&Value> {
        hub.list("Work").map(|work| &work["spec"]["workload"]["manifests"][0]["metadata"]["name"]).collect()
    }

    #[test]
    fn a_changed_source_rolls_out_one_cluster_at_a_time() {
        let mut hub = hub();
        let mut operator = Operator::default();
        run(&mut operator, &mut hub, 3);
        let placement = hub.get(PLACEMENT, &Key::new("", "shop")).unwrap();
        assert_eq!(placement["status"]["conditions"][2]["reason"], Reason::Available.as_str());

        let edit = |files: &mut Value| files["data"]["a"] = config_map("b").to_string().into();
        hub.update("ConfigMap", &Key::new("default", "files"), edit).unwrap();
        // The loss of `a` is gathered for five seconds.
        run(&mut operator, &mut hub, 6);
        assert_eq!(delivered(&hub), ["b", "a"]);
        run(&mut operator, &mut hub, 1);
        assert_eq!(delivered(&hub), ["b", "b"]);
    }

    #[test]
    fn a_deleted_placement_goes_with_its_works_after_the_grace_period() {
        let mut hub = hub();
        let mut operator = Operator::default();
        run(&mut operator, &mut hub, 3);
        hub.delete(PLACEMENT, &Key::new("", "shop")).unwrap();
        run(&mut operator, &mut hub, 11);
        assert_eq!(delivered(&hub), ["a", "a"]);
        run(&mut operator, &mut hub, 2);
        assert_eq!((hub.list("Work").count(), hub.list(PLACEMENT).count()), (0, 0));
    }

    #[test]
    fn a_rollout_goes_on_after_a_crash_at_any_write() {
        for writes in 0..3 {
            let mut hub = hub();
            hub.writes_left = Some(writes);
            Operator::default().reconcile("shop", &mut hub);
            hub.writes_left = None;
            run(&mut Operator::default(), &mut hub, 3);
            assert_eq!(delivered(&hub), ["a", "a"], "after {writes} writes");
        }
    }
}
