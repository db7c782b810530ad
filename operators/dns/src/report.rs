//! Builds a bridge's status from the plans of the Services that it covers.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use pennant_api::{
    Reason,
    dns::{DNSBridge, DNSBridgeStatus, MAX_EXAMPLES, MAX_PROBLEMS},
};
use pennant_runtime::{Conditions, Error, Outcome, text};

use crate::{plan::Plan, vcluster::Service};

/// What became of one pass over a namespace.
pub enum PassResult<'a> {
    /// Pods, Services or EndpointSlices cannot be read, so nothing was changed.
    ReadFailed(Error),
    Planned {
        plans: &'a [Plan<'a>],
        write_error: Option<&'a Error>,
    },
}

pub fn covers(bridge: &DNSBridge, service: &Service) -> bool {
    bridge.spec.virtual_cluster.is_empty() || bridge.spec.virtual_cluster == service.tenant.vcluster
}

pub fn status(bridge: &DNSBridge, result: &PassResult, cluster_domain: &str, now: DateTime<Utc>) -> DNSBridgeStatus {
    let previous = bridge.status.clone().unwrap_or_default();
    let observed_generation = bridge.metadata.generation.unwrap_or_default();
    let mut conditions = Conditions::new(&previous.conditions, observed_generation, now);
    let (plans, write_error) = match result {
        PassResult::Planned { plans, write_error } => (plans, write_error),
        PassResult::ReadFailed(error) => {
            let message =
                format!("{error}; the records stay as they are until this works. Check the ClusterRole pennant:dns");
            let conditions = conditions.summarize(&Outcome::reconciling(Reason::ReadFailed, message));
            return DNSBridgeStatus { observed_generation, conditions, ..previous };
        }
    };
    let plans: Vec<_> = plans.iter().filter(|plan| covers(bridge, plan.service)).collect();
    let published = plans.iter().flat_map(|plan| plan.published.keys()).collect::<BTreeSet<_>>().len();
    let problems: BTreeSet<_> = plans.iter().flat_map(|plan| &plan.problems).collect();
    let namespace = bridge.metadata.namespace.as_deref().unwrap_or_default();
    let examples = plans.iter().flat_map(|plan| {
        let names = plan.published.values().flatten();
        names.map(|name| format!("{name}.{}.{namespace}.svc.{cluster_domain}", plan.service.host_name))
    });

    let pods = text::count(published, "pod");
    let outcome = if let Some(error) = write_error {
        Outcome::reconciling(Reason::WriteFailed, format!("{error}; trying again"))
    } else if plans.is_empty() {
        // Ready, since a bridge is usually installed with its vcluster, before that has any workload.
        Outcome::ready(Reason::NoServices, no_services(bridge))
    } else if problems.is_empty() {
        Outcome::ready(Reason::Published, format!("published {pods}"))
    } else {
        let names = text::count(problems.len(), "name");
        Outcome::ready(Reason::PartlyPublished, format!("published {pods} and left out {names}; see status.problems"))
    };
    DNSBridgeStatus {
        observed_generation,
        published: Some(published),
        examples: examples.take(MAX_EXAMPLES).collect(),
        problems_omitted: if problems.len() > MAX_PROBLEMS { Some(problems.len() - MAX_PROBLEMS) } else { None },
        problems: problems.into_iter().take(MAX_PROBLEMS).cloned().collect(),
        conditions: conditions.summarize(&outcome),
    }
}

fn no_services(bridge: &DNSBridge) -> String {
    const REST: &str = "has synced a headless Service into this namespace yet; if one should have, check that this is its host namespace";
    match bridge.spec.virtual_cluster.as_str() {
        "" => format!("no vcluster {REST}"),
        name => format!("no vcluster named {name} {REST}, and check spec.virtualCluster"),
    }
}
