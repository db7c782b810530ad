//! Decides which names one Service gets, and the companion slices that carry them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use pennant_api::{Reason, dns::NameProblem};
use pennant_runtime::text;

use crate::{
    slice::{Companion, Endpoint, Native, Reference, companion_name},
    vcluster::{Pod, Service},
};

/// The most endpoints that Kubernetes accepts in a slice.
const SLICE_CAPACITY: usize = 1000;

pub struct Plan<'a> {
    pub service: &'a Service,
    /// Each with its name.
    pub companions: Vec<(String, Companion)>,
    /// The names that resolve, by the host name of their pod.
    pub published: BTreeMap<&'a str, BTreeSet<&'a str>>,
    pub problems: BTreeSet<NameProblem>,
}

/// `pods` is by UID, so that a slice which still lists a replaced pod gives its address no name.
pub fn plan<'a>(
    service: &'a Service,
    slices: &[&'a Native],
    pods: &HashMap<&str, &'a Pod>,
    owner: &Reference,
) -> Plan<'a> {
    let pod_of = |endpoint: &Endpoint| {
        pods.get(endpoint.target_ref.as_ref()?.uid.as_str()).copied().filter(|pod| pod.is_named_under(service))
    };
    let pods_by_name = PodsByName::collect(slices, pod_of);
    let mut plan = Plan { service, companions: Vec::new(), published: BTreeMap::new(), problems: BTreeSet::new() };
    for slice in slices {
        let mut named = Vec::new();
        for endpoint in &slice.endpoints {
            let Some(pod) = pod_of(endpoint) else { continue };
            for name in names(pod) {
                if let Some(problem) = pods_by_name.problem(name, pod, endpoint.resolves(), service) {
                    plan.problems.insert(problem);
                    continue;
                }
                if endpoint.resolves() {
                    plan.published.entry(&pod.host_name).or_default().insert(name);
                }
                named.push(Endpoint {
                    addresses: endpoint.addresses.clone(),
                    conditions: endpoint.conditions,
                    hostname: Some(name.into()),
                    target_ref: None,
                });
            }
        }
        // Kubernetes shuffles a slice's endpoints as it pleases, which is no reason to write.
        named.sort_by(|a, b| (&a.hostname, &a.addresses).cmp(&(&b.hostname, &b.addresses)));
        for (part, endpoints) in named.chunks(SLICE_CAPACITY).enumerate() {
            let companion = Companion {
                service: service.host_name.clone(),
                owner: owner.clone(),
                address_type: slice.address_type.clone(),
                endpoints: endpoints.to_vec(),
            };
            plan.companions.push((companion_name(&slice.name, part), companion));
        }
    }
    plan
}

/// The pod's name on the host, and its hostname if that differs.
fn names(pod: &Pod) -> impl Iterator<Item = &str> {
    let hostname = if pod.hostname == pod.host_name { None } else { Some(pod.hostname.as_str()) };
    std::iter::once(pod.host_name.as_str()).chain(hostname)
}

/// For each name, the pods that would answer to it. A pod that is not ready is left out, so it can be replaced by
/// another with the same hostname.
struct PodsByName<'a>(HashMap<&'a str, BTreeSet<&'a str>>);

impl<'a> PodsByName<'a> {
    fn collect(slices: &[&'a Native], pod_of: impl Fn(&Endpoint) -> Option<&'a Pod>) -> Self {
        let mut pods = HashMap::<_, BTreeSet<_>>::new();
        for endpoint in slices.iter().flat_map(|slice| &slice.endpoints).filter(|endpoint| endpoint.resolves()) {
            let Some(target_ref) = &endpoint.target_ref else { continue };
            for name in pod_of(endpoint).into_iter().flat_map(names).chain(endpoint.hostname.as_deref()) {
                pods.entry(name).or_default().insert(target_ref.name.as_str());
            }
        }
        Self(pods)
    }

    /// A pod's host name is unique and stays its own. A contested hostname goes to nobody, rather than to the wrong pod.
    fn problem(&self, name: &str, pod: &Pod, resolves: bool, service: &Service) -> Option<NameProblem> {
        let problem = |reason: Reason, message| NameProblem {
            object: format!("pod/{}", pod.host_name),
            reason: reason.to_string(),
            message,
        };
        if !is_dns_label(name) {
            let name = text::bounded(name, 253);
            let fix = "use up to 63 lower-case letters, digits and '-' in the pod's name";
            let message = format!("{name:?} is no DNS label, so it is not published; {fix}");
            return Some(problem(Reason::InvalidName, message));
        }
        if !resolves || name == pod.host_name {
            return None;
        }
        let contenders = self.0.get(name).filter(|pods| pods.len() > 1)?;
        let other = contenders.iter().find(|other| **other != pod.host_name)?;
        let message = format!(
            "pod {other} also claims the name {name} under Service {}, so it is not published for this pod; \
             give each its own hostname",
            service.host_name
        );
        Some(problem(Reason::NameConflict, message))
    }
}

fn is_dns_label(name: &str) -> bool {
    (1..=63).contains(&name.len())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        && !name.starts_with('-')
        && !name.ends_with('-')
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::{slice::EndpointConditions, vcluster::Tenant};

    fn service() -> Service {
        Service {
            host_name: "web-x".into(),
            uid: "service".into(),
            tenant: Tenant::default(),
            virtual_name: "web".into(),
        }
    }

    fn pod(host_name: &str, hostname: &str) -> Pod {
        Pod {
            host_name: host_name.into(),
            uid: host_name.into(),
            tenant: Tenant::default(),
            hostname: hostname.into(),
            subdomain: None,
        }
    }

    /// A slice of these pods and whether each is ready. A pod's name stands in for its address.
    fn slice(pods: &[(Pod, bool)]) -> Native {
        let endpoint = |(pod, ready): &(Pod, bool)| Endpoint {
            addresses: vec![pod.host_name.clone()],
            conditions: EndpointConditions { ready: Some(*ready), ..Default::default() },
            hostname: None,
            target_ref: Some(Reference { name: pod.host_name.clone(), uid: pod.uid.clone() }),
        };
        Native {
            name: "s".into(),
            service_uid: "service".into(),
            address_type: "IPv4".into(),
            endpoints: pods.iter().map(endpoint).collect(),
        }
    }

    fn companions(pods: &[(Pod, bool)]) -> Vec<(String, Companion)> {
        let by_uid = pods.iter().map(|(pod, _)| (pod.uid.as_str(), pod)).collect();
        plan(&service(), &[&slice(pods)], &by_uid, &Reference::default()).companions
    }

    /// `name=address` for each record that resolves.
    fn records(pods: &[(Pod, bool)]) -> Vec<String> {
        let endpoints =
            companions(pods).into_iter().flat_map(|(_, companion)| companion.endpoints).filter(Endpoint::resolves);
        endpoints.map(|endpoint| format!("{}={}", endpoint.hostname.unwrap(), endpoint.addresses[0])).collect()
    }

    #[test]
    fn a_hostname_cannot_take_another_pods_host_name() {
        assert_eq!(records(&[(pod("a", "db"), true), (pod("b", "a"), true)]), ["a=a", "b=b", "db=a"]);
    }

    #[test]
    fn a_pod_that_is_not_ready_contests_nothing() {
        assert_eq!(records(&[(pod("old", "db"), false), (pod("new", "db"), true)]), ["db=new", "new=new"]);
    }

    #[test]
    fn a_full_native_slice_gets_two_companions() {
        let pods: Vec<_> = (0..1000).map(|n| (pod(&format!("host-{n}"), &format!("web-{n}")), true)).collect();
        let sizes: Vec<_> =
            companions(&pods).into_iter().map(|(name, companion)| (name, companion.endpoints.len())).collect();
        assert_eq!(sizes, [("s.pennant-dns".into(), 1000), ("s.1.pennant-dns".into(), 1000)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_name_is_a_label_for_one_pod_of_the_tenant_in_any_order(
            drawn in prop::collection::btree_map("[ab.]{1,2}", ("[abA.é-]{0,2}", any::<bool>(), any::<bool>()), 0..8),
        ) {
            let mut pods: Vec<_> = drawn.iter().map(|(name, (hostname, ready, foreign))| {
                let tenant = Tenant { vcluster: if *foreign { "other" } else { "" }.into(), ..Tenant::default() };
                (Pod { tenant, ..pod(name, hostname) }, *ready)
            }).collect();
            let records = records(&pods);
            let by_name: BTreeMap<_, _> = records.iter().filter_map(|record| record.split_once('=')).collect();
            prop_assert_eq!(by_name.len(), records.len());
            for (name, pod) in by_name {
                prop_assert!(is_dns_label(name) && drawn[pod].1 && !drawn[pod].2);
            }
            let before = companions(&pods);
            pods.reverse();
            prop_assert_eq!(companions(&pods), before);
        }
    }
}
