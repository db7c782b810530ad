//! Tenants stay apart, and one bad name spoils no other.

use pennant_testbed::vcluster::{Tenant, bridge};
use serde_json::json;
use simple_dns::TYPE;

use crate::host::bridged;

#[test]
fn the_same_names_in_two_vclusters_and_two_namespaces_stay_apart() {
    let (host, first) = bridged("apart");
    let second = Tenant { vcluster: "other", ..first };
    let shop = Tenant { namespace: "shop", ..first };
    let tenants = [(first, "10.11.0.1"), (second, "10.11.0.2"), (shop, "10.11.0.3")];
    for (tenant, address) in tenants {
        host.cluster.apply(&tenant.service("web", "web"));
        host.run_pod(&tenant.replica("web", 0, Some("web")), address);
    }
    for (tenant, address) in tenants {
        host.wait_pod(tenant, "web-0", "web", &[address]);
    }

    host.cluster.patch("dnsbridge", "apart", "pods", &json!({"spec": {"virtualCluster": "other"}}));
    host.wait_published("apart", 1);
    for (tenant, expected) in [(first, &[][..]), (shop, &[]), (second, &["10.11.0.2"])] {
        host.wait_pod(tenant, "web-0", "web", expected);
    }
    let refusal = host.cluster.try_create(&bridge("apart", "typo", "My Cluster")).unwrap_err();
    assert!(refusal.message.contains("in lower case"), "{refusal}");
}

#[test]
fn an_invalid_or_contested_name_is_listed_and_the_others_go_on() {
    let (host, tenant) = bridged("problems");
    host.run_pod(&tenant.pod("with.dot", "web", "dotless", Some("web")), "10.12.0.1");
    host.run_pod(&tenant.pod("a", "web", "twin", Some("web")), "10.12.0.2");
    host.run_pod(&tenant.pod("b", "web", "twin", Some("web")), "10.12.0.3");

    let status = host.wait_published("problems", 3);
    let problems: Vec<_> = status["problems"]
        .as_array()
        .unwrap()
        .iter()
        .map(|problem| json!([problem["object"], problem["reason"]]))
        .collect();
    let expected = json!([
        ["pod/a-x-default-x-vc", "NameConflict"],
        ["pod/b-x-default-x-vc", "NameConflict"],
        ["pod/with.dot-x-default-x-vc", "InvalidName"],
    ]);
    assert_eq!(json!(problems), expected);
    host.cluster.wait_reason("dnsbridge", "problems", "pods", "Ready", "PartlyPublished");
    host.wait_name(tenant, "dotless", "web", &["10.12.0.1"]);
    host.wait_name(tenant, &tenant.host_name("b"), "web", &["10.12.0.3"]);
    host.wait_name(tenant, "twin", "web", &[]);

    host.cluster.delete("pod", "problems", &tenant.host_name("b"));
    host.wait_name(tenant, "twin", "web", &["10.12.0.2"]);
}

#[test]
fn a_long_list_of_problems_says_how_many_it_leaves_out() {
    let (host, tenant) = bridged("many-problems");
    for number in 1..=22 {
        host.run_pod(&tenant.pod(&format!("p-{number}"), "web", "twin", Some("web")), &format!("10.14.0.{number}"));
    }
    let status = host.wait_published("many-problems", 22);
    assert_eq!((status["problems"].as_array().unwrap().len(), &status["problemsOmitted"]), (20, &json!(2)));
}

#[test]
fn nothing_a_tenant_writes_publishes_a_name_under_anothers_service() {
    let (host, owner) = bridged("forgery");
    let other = Tenant { namespace: "other", ..owner };
    host.cluster.create(&other.service("web", "web"));
    // The pod says, in its script and its annotations, that it belongs to the owner's Service.
    let mut pod = other.replica("web", 7, Some("web"));
    let claimed = owner.replica("web", 7, Some("web"));
    (pod["spec"], pod["metadata"]["annotations"]) =
        (claimed["spec"].clone(), claimed["metadata"]["annotations"].clone());
    host.run_pod(&pod, "10.13.0.7");
    host.run_pod(&owner.replica("web", 0, Some("web")), "10.13.0.1");
    // A slice that passes itself off as the controller's, and gives the owner's pod another address.
    let target = host.cluster.get("pod", "forgery", &owner.host_name("web-0"))["metadata"].take();
    host.cluster.create(&json!({
        "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4",
        "metadata": {"name": other.host_name("forged"), "namespace": "forgery",
                     "labels": {"endpointslice.kubernetes.io/managed-by": "endpointslice-controller.k8s.io",
                                "kubernetes.io/service-name": other.host_name("selectorless")}},
        "endpoints": [{"addresses": ["10.13.0.66"], "targetRef": {"kind": "Pod", "name": target["name"], "uid": target["uid"]}}],
    }));
    host.run_pod(&owner.replica("web", 1, Some("web")), "10.13.0.2");

    host.wait_published("forgery", 3);
    host.wait_pod(owner, "web-1", "web", &["10.13.0.2"]);
    host.wait_pod(owner, "web-0", "web", &["10.13.0.1"]);
    host.wait_name(owner, "web-7", "web", &[]);
    host.wait_answer(&owner.domain("web"), TYPE::A, &["10.13.0.1", "10.13.0.2"]);
    host.wait_name(other, "web-7", "web", &["10.13.0.7"]);
}
