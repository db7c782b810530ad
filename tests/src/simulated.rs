//! Many members played at the hub protocol from one process: they join, renew their Leases, report on their Works and
//! answer queries and diffs, and apply nothing anywhere.
//!
//! They share the administrator's credential and one watch for each kind, so they load the hub's operator as real
//! agents would, and its API server less.
//!
//! ```ignore
//! let members = Simulation::start(&fleet.hub);
//! let names = members.join_many("edge", 100, &[("env", "prod")]);
//! members.set(&names[0], State::Sick);
//! ```

mod diffs;
mod history;
mod members;
mod membership;
mod queries;
pub mod tunnel;
mod works;

use std::{collections::HashMap, time::Duration};

use futures::{StreamExt, stream};
use kube::config::{KubeConfigOptions, Kubeconfig};
use parking_lot::Mutex;
use pennant_api::names::member_namespace;
use pennant_runtime::{Task, kinds};
use serde_json::Value;

use self::members::{CONCURRENCY, Members};
pub use self::{history::History, members::State, membership::join_request, queries::ROWS, works::BROKEN};
use crate::{Api, block_on, condition, eventually_within, registration, runtime, wait};

/// The members go offline when this is dropped. It leaves other members of the same hub alone.
pub struct Simulation {
    api: Api,
    hub: pennant_runtime::Cluster,
    members: Members,
    works: works::Reporter,
    queries: queries::Answerer,
    heartbeats: Mutex<HashMap<String, Task>>,
    /// How long the hub may take over each step of a join.
    pub patience: Duration,
    _diffs: Task,
}

/// A client as Pennant's processes have one, with connections of its own.
pub fn connect(api: &Api) -> pennant_runtime::Cluster {
    let config = config(api);
    let _context = runtime().enter();
    pennant_runtime::Cluster::connect(config).expect("a client")
}

/// A client as an agent has one for its hub.
pub fn connect_as_agent(api: &Api) -> pennant_runtime::Cluster {
    let config = config(api);
    let _context = runtime().enter();
    pennant_runtime::Cluster::connect_multiplexed(config).expect("a client")
}

fn config(api: &Api) -> kube::Config {
    let kubeconfig = Kubeconfig::read_from(api.kubeconfig()).expect("a kubeconfig");
    let config = block_on(kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()));
    let mut config = config.expect("a usable kubeconfig");
    config.proxy_url = None;
    config
}

impl Simulation {
    pub fn start(api: &Api) -> Self {
        let hub = connect(api);
        let members = Members::default();
        let _context = runtime().enter();
        let works = works::Reporter::start(&hub, &members);
        let queries = queries::Answerer::start(&hub, &members);
        let _diffs = diffs::answer_all(&hub, &members);
        Self {
            api: api.clone(),
            hub,
            members,
            works,
            queries,
            heartbeats: Mutex::default(),
            patience: wait::deadline(),
            _diffs,
        }
    }

    /// Joins `PREFIX-0` and so on, with numbers of equal width, and returns their names once all are `Ready`.
    #[track_caller]
    pub fn join_many(&self, prefix: &str, count: usize, labels: &[(&str, &str)]) -> Vec<String> {
        let width = count.saturating_sub(1).to_string().len();
        let names: Vec<_> = (0..count).map(|number| format!("{prefix}-{number:0width$}")).collect();
        self.join(&names.iter().map(|name| registration(name, labels)).collect::<Vec<_>>());
        names
    }

    /// Creates the registrations, and returns once all are `Ready`.
    #[track_caller]
    pub fn join(&self, registrations: &[Value]) {
        let name = |registration: &Value| registration["metadata"]["name"].as_str().expect("a name").to_owned();
        let names: Vec<_> = registrations.iter().map(name).collect();
        self.join_after(&names, async |at| {
            let path = kinds::REGISTRATION.named("", &names[at]);
            self.hub.apply(&path, &registrations[at]).await.expect("a registration");
        });
    }

    /// For registrations that exist. Returns once all are `Ready`.
    #[track_caller]
    pub fn join_registered(&self, names: &[String]) {
        self.join_after(names, async |_| ());
    }

    /// Has each site ask with a JoinToken, and returns once all are `Ready`.
    #[track_caller]
    pub fn enrol(&self, token: &str, names: &[String]) {
        self.join_after(names, async |at| membership::ask(&self.hub, token, &names[at], self.patience).await);
    }

    /// `prepare` gets the position of a name.
    #[track_caller]
    fn join_after(&self, names: &[String], prepare: impl AsyncFn(usize)) {
        names.iter().for_each(|name| self.members.add(name));
        let prepare = &prepare;
        let joins = stream::iter(names.iter().enumerate()).map(|(at, name)| async move {
            prepare(at).await;
            membership::join(&self.hub, name, self.patience).await;
            self.heartbeats.lock().insert(name.clone(), membership::heartbeat(&self.hub, name));
        });
        block_on(joins.buffer_unordered(CONCURRENCY).count());
        self.wait_until(names, "Ready", "True");
    }

    /// Returns at once. To wait for the hub to notice [`State::Offline`], wait for the registration's `Connected=False`.
    #[track_caller]
    pub fn set(&self, name: &str, state: State) {
        self.members.set(name, state);
        let _context = runtime().enter();
        if state == State::Offline {
            self.heartbeats.lock().remove(name);
        } else {
            self.heartbeats.lock().entry(name.into()).or_insert_with(|| membership::heartbeat(&self.hub, name));
        }
        self.works.revisit(&member_namespace(name));
        self.queries.revisit(&member_namespace(name));
    }

    /// What has happened so far to the Works of this name, on any member.
    pub fn history(&self, work: &str) -> History {
        self.works.history(work)
    }

    #[track_caller]
    fn wait_until(&self, names: &[String], type_: &str, status: &str) {
        eventually_within(self.patience, &format!("{} simulated members are {type_}={status}", names.len()), || {
            let mut all = self.api.try_list("creg", "", "")?;
            all.retain(|registration| names.iter().any(|name| registration["metadata"]["name"] == **name));
            match all.iter().find(|registration| condition(registration, type_)["status"] != status) {
                Some(late) => Err(late["status"].to_string()),
                None => Ok(()),
            }
        });
    }
}
