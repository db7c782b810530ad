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
        examples: examples(&plans, &format!("{namespace}.svc.{cluster_domain}")),
        problems_omitted: if problems.len() > MAX_PROBLEMS { Some(problems.len() - MAX_PROBLEMS) } else { None },
        problems: problems.into_iter().take(MAX_PROBLEMS).cloned().collect(),
        conditions: conditions.summarize(&outcome),
    }
}

/// Names with a hash come first, since nobody can work those out. Then each Service gets one before any gets two.
fn examples(plans: &[&Plan], domain: &str) -> Vec<String> {
    let mut examples = Vec::new();
    for Plan { service, published, .. } in plans.iter().copied() {
        let suffix = format!("-x-{}", service.tenant.vcluster);
        let mut names = Vec::new();
        for (pod, of_pod) in published {
            for name in of_pod {
                let is_plain = service.host_name.ends_with(&suffix) && (name != pod || pod.ends_with(&suffix));
                names.push((is_plain, name));
            }
        }
        names.sort_by_key(|(is_plain, _)| *is_plain);
        for (turn, (is_plain, name)) in names.into_iter().take(MAX_EXAMPLES).enumerate() {
            examples.push(((is_plain, turn), format!("{name}.{}.{domain}", service.host_name)));
        }
    }
    examples.sort_by_key(|(rank, _)| *rank);
    examples.into_iter().take(MAX_EXAMPLES).map(|(_, name)| name).collect()
}

fn no_services(bridge: &DNSBridge) -> String {
    const REST: &str = "has synced a headless Service into this namespace yet; if one should have, check that this is its host namespace";
    match bridge.spec.virtual_cluster.as_str() {
        "" => format!("no vcluster {REST}"),
        name => format!("no vcluster named {name} {REST}, and check spec.virtualCluster"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vcluster::Tenant;

    fn service(host_name: &str) -> Service {
        let tenant = Tenant { vcluster: "v".into(), namespace: "n".into() };
        Service { host_name: host_name.into(), uid: String::new(), tenant, virtual_name: String::new() }
    }

    /// `pods` has each one's name on the host, and its hostname.
    fn plan<'a>(service: &'a Service, pods: &[[&'a str; 2]]) -> Plan<'a> {
        let published = pods.iter().map(|names| (names[0], BTreeSet::from(*names))).collect();
        Plan { service, companions: Vec::new(), published, problems: BTreeSet::new() }
    }

    #[test]
    fn examples_show_shortened_names_first_and_then_each_service() {
        let services = ["a-x-n-x-v", "b-x-n-x-v", "long-0123456789"].map(service);
        let crowded = plan(&services[0], &[["a-0-x-n-x-v", "a-0"], ["a-1-x-n-x-v", "a-1"], ["a-2-x-n-x-v", "a-2"]]);
        let long_pod = plan(&services[1], &[["b-0-9876543210", "b-0"]]);
        let long_service = plan(&services[2], &[["c-0-x-n-x-v", "c-0"]]);
        assert_eq!(
            examples(&[&crowded, &long_pod, &long_service], "d"),
            ["b-0-9876543210.b-x-n-x-v.d", "c-0.long-0123456789.d", "c-0-x-n-x-v.long-0123456789.d", "a-0.a-x-n-x-v.d"]
        );
    }
}
