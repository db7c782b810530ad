//! Which pods get which names.

use pennant_testbed::{Cmd, read, tool, vcluster::Tenant};
use serde_json::json;
use simple_dns::TYPE;

use crate::host::{bridged, with_namespace};

#[test]
fn a_bridge_makes_both_names_of_each_replica_resolve_and_leaves_the_service_as_it_was() {
    let host = with_namespace("vcluster-team-a");
    let tenant = Tenant { vcluster: "team-a", ..Tenant::of("vcluster-team-a") };
    let service = "nginx-headless";
    let addresses = ["10.0.0.1", "10.0.0.2", "10.0.0.3"];
    let domain = "nginx-headless-x-default-x-team-a.vcluster-team-a.svc.cluster.local";
    host.cluster.create(&tenant.service(service, "nginx"));
    for (ordinal, address) in addresses.iter().enumerate() {
        host.run_pod(&tenant.replica("nginx", ordinal, Some(service)), address);
    }
    host.wait_answer(domain, TYPE::A, &addresses);
    let srv =
        || [domain.to_owned(), format!("_http._tcp.{domain}")].map(|name| host.resolver.ask(&name, TYPE::SRV).unwrap());
    let native_srv = srv();
    assert!(native_srv.iter().all(|targets| targets.len() == 3), "{native_srv:?}");
    for ordinal in 0..3 {
        host.wait_pod(tenant, &format!("nginx-{ordinal}"), service, &[]);
    }

    host.cluster.apply_yaml(&read("config/samples/dns-bridge.yaml"));
    for (ordinal, address) in addresses.iter().enumerate() {
        host.wait_answer(&format!("nginx-{ordinal}.{domain}"), TYPE::A, &[address]);
        host.wait_answer(&format!("nginx-{ordinal}-x-default-x-team-a.{domain}"), TYPE::A, &[address]);
    }
    assert_eq!(host.resolver.ask(domain, TYPE::A).unwrap(), addresses);
    assert_eq!(srv(), native_srv);
    let status = host.wait_published(tenant.host_namespace, 3);
    assert_eq!(host.resolver.ask(status["examples"][0].as_str().unwrap(), TYPE::A).unwrap(), ["10.0.0.1"]);
    host.cluster.wait_condition("dnsbridge", tenant.host_namespace, "pods", "Ready");

    let manual = read("docs/dns.md");
    let listing = manual.split("```sh\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    let script = listing.replacen("kubectl", &tool("kubectl").to_string_lossy(), 1);
    let listed = host.cluster.aim(Cmd::new("sh").args(["-c", &script])).ok();
    assert!(listed.contains("nginx-headless-x-default-x-team-a  ") && listed.contains("nginx-2,"), "{listed}");
}

#[test]
fn readiness_counts_as_it_does_natively() {
    let (host, tenant) = bridged("readiness");
    let pod = tenant.replica("web", 0, Some("web"));
    host.run_pod(&pod, "10.1.0.1");
    host.wait_pod(tenant, "web-0", "web", &["10.1.0.1"]);
    host.report(&pod, &["10.1.0.1"], false);
    host.wait_pod(tenant, "web-0", "web", &[]);
    host.wait_published("readiness", 0);

    host.cluster.patch(
        "service",
        "readiness",
        &tenant.host_name("web"),
        &json!({"spec": {"publishNotReadyAddresses": true}}),
    );
    host.wait_pod(tenant, "web-0", "web", &["10.1.0.1"]);
}

#[test]
fn a_dual_stack_pod_gets_both_kinds_of_address() {
    let (host, tenant) = bridged("dual-stack");
    let mut service = tenant.service("both", "db");
    service["spec"]["ipFamilyPolicy"] = json!("RequireDualStack");
    host.cluster.create(&service);
    let pod = tenant.replica("db", 0, Some("both"));
    host.cluster.create(&pod);
    host.report(&pod, &["10.2.0.1", "fd00::1"], true);

    host.wait_pod(tenant, "db-0", "both", &["10.2.0.1"]);
    for label in ["db-0".into(), tenant.host_name("db-0")] {
        host.wait_answer(&format!("{label}.{}", tenant.domain("both")), TYPE::AAAA, &["fd00::1"]);
    }
    assert_eq!(host.wait_published("dual-stack", 1).get("problems"), None);
}

#[test]
fn long_names_resolve_in_their_hashed_form() {
    let (host, tenant) = bridged("long-names");
    let set = "s".repeat(52);
    let service = "h".repeat(60);
    host.cluster.create(&tenant.service(&service, &set));
    host.run_pod(&tenant.replica(&set, 0, Some(&service)), "10.3.0.1");
    assert!(!tenant.host_name(&format!("{set}-0")).contains("-x-"));
    host.wait_pod(tenant, &format!("{set}-0"), &service, &["10.3.0.1"]);
}

#[test]
fn a_plain_pod_is_published_only_if_it_had_a_subdomain_that_the_host_lacks() {
    let (host, tenant) = bridged("plain-pods");
    let mut native = tenant.pod("native", "web", "native", Some("web"));
    native["spec"]["subdomain"] = json!(tenant.host_name("web"));
    host.run_pod(&native, "10.4.0.1");
    host.run_pod(&tenant.pod("nameless", "web", "nameless", None), "10.4.0.2");
    host.run_pod(&tenant.pod("plain", "web", "primary", Some("web")), "10.4.0.3");

    host.wait_answer(&tenant.domain("web"), TYPE::A, &["10.4.0.1", "10.4.0.2", "10.4.0.3"]);
    host.wait_name(tenant, "primary", "web", &["10.4.0.3"]);
    host.wait_name(tenant, &tenant.host_name("plain"), "web", &["10.4.0.3"]);
    host.wait_pod(tenant, "nameless", "web", &[]);
    host.wait_name(tenant, "native", "web", &["10.4.0.1"]);
    host.wait_name(tenant, &tenant.host_name("native"), "web", &[]);
    host.wait_published("plain-pods", 1);
}

#[test]
fn the_subdomain_picks_one_of_two_services_and_without_it_both_count() {
    for (namespace, hashed_labels) in [("two-services", false), ("two-services-older", true)] {
        let (host, tenant) = bridged(namespace);
        let tenant = Tenant { hashed_labels, ..tenant };
        let mut with_address = tenant.service("balanced", "db");
        with_address["spec"]["clusterIP"] = json!("");
        for service in [tenant.service("peers", "db"), tenant.service("metrics", "db"), with_address] {
            host.cluster.create(&service);
        }
        host.run_pod(&tenant.replica("db", 0, Some("peers")), "10.5.0.1");
        host.run_pod(&tenant.replica("db", 1, None), "10.5.0.2");

        host.wait_pod(tenant, "db-0", "peers", &["10.5.0.1"]);
        host.wait_pod(tenant, "db-1", "peers", &["10.5.0.2"]);
        host.wait_pod(tenant, "db-1", "metrics", &["10.5.0.2"]);
        host.wait_pod(tenant, "db-0", "metrics", &[]);
        host.wait_pod(tenant, "db-1", "balanced", &[]);
    }
}
