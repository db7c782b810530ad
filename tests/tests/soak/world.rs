//! The fleet under test: a hub, two real members and some simulated ones, with a proxy on every operator's way.

use std::time::Duration;

use pennant_testbed::{Api, Cluster, Fleet, eventually, registration, simulated::Simulation};
use serde_json::{Value, json};

use crate::proxy::Proxy;

pub const SIMULATED: usize = 8;
/// Longer than a silent watch can go unnoticed.
pub const PATIENCE: Duration = Duration::from_secs(420);

pub struct World {
    pub simulation: Simulation,
    /// The hub's first, then each member's.
    pub proxies: Vec<Proxy>,
    pub fleet: Fleet,
}

impl World {
    pub fn start(seed: u64) -> Self {
        let member = |name| {
            let mut registration = registration(name, &[("kind", "real")]);
            registration["spec"] = json!({"agent": {"keepManifests": name == "eu-1"}});
            (registration, Cluster::with(name).without_audit())
        };
        let options = Fleet::with().hub(Cluster::with("hub").without_audit());
        let fleet = ["eu-1", "us-1"]
            .map(member)
            .into_iter()
            .fold(options, |fleet, (registration, cluster)| fleet.member_with(registration, cluster))
            .start();
        let mut simulation = Simulation::start(&fleet.hub);
        simulation.patience = PATIENCE;
        simulation.join_many("edge", SIMULATED, &[("kind", "simulated")]);
        let mut world = Self { simulation, proxies: Vec::new(), fleet };
        world.proxies = world.clusters().into_iter().map(|cluster| Proxy::start(cluster, seed)).collect();

        let Proxy { url, ca, .. } = &world.proxies[0];
        for member in &world.fleet.members {
            world.fleet.hub.patch("creg", "", &member.name, &json!({"spec": {"hub": {"server": url, "caBundle": ca}}}));
            member.wait_for("secret", "pennant-agent", "hub-credential", |secret| {
                pennant_testbed::secret_text(secret, "kubeconfig").contains(url)
            });
        }
        for (operator, proxy) in world.fleet.operators().into_iter().zip(&world.proxies) {
            operator.may_lose_its_lease();
            operator.route(&proxy.url, &proxy.ca);
            operator.restart();
        }
        world
    }

    pub fn clusters(&self) -> Vec<&Cluster> {
        std::iter::once(&self.fleet.hub).chain(self.fleet.members.iter().map(|member| &member.cluster)).collect()
    }

    pub fn memory(&self) -> String {
        let mut sizes = Vec::new();
        for operator in self.fleet.operators() {
            let mebibytes = operator.rss() as f64 / f64::from(1 << 20);
            sizes.push(format!("{mebibytes:.1} MiB (process {})", operator.pid()));
        }
        sizes.join(", ")
    }

    pub fn assert_no_panic(&self) {
        for operator in self.fleet.operators() {
            let logs = operator.logs();
            assert_eq!(logs.lines().find(|line| line.contains("panicked") || line.contains("an operator ended")), None);
        }
    }
}

/// A user's own write may meet an API server that is still finding its etcd again.
pub fn apply(api: &Api, object: &Value) {
    eventually("the API server to take a write", || api.try_apply(object));
}
