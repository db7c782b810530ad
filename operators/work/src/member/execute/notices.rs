//! Makes known what a plan has noticed: Events, the count of repairs, and discovery that is out of date.

use std::sync::LazyLock;

use pennant_api::metric;
use pennant_runtime::{
    Subject,
    kinds::WORK,
    metrics::{self, Counter},
};

use crate::member::{
    agent::Agent,
    model::{work::Work, writes::Notice},
};

static REPAIRS: LazyLock<Counter> = LazyLock::new(|| metrics::serve(&metric::WORK_DRIFT_REPAIRS, Counter::default()));

pub fn register_metrics() {
    LazyLock::force(&REPAIRS);
}

pub fn announce(agent: &Agent, work: &Work, notices: Vec<Notice>) {
    for notice in notices {
        match notice {
            Notice::Event { reason, mut message } => {
                work.spec.hidden.mask(&mut message);
                let subject = Subject { kind: &WORK, key: &agent.work_key(&work.name), uid: &work.uid };
                subject.normal(&agent.hub, reason, &message);
            }
            Notice::DriftRepaired => {
                REPAIRS.inc();
            }
            Notice::StaleDiscovery { api_version } => agent.discovery.forget(&api_version),
        }
    }
}
