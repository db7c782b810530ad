//! The manual's commands for uninstalling, which promise to delete no workload.

use pennant_testbed::*;

use crate::gitops::web_placement;

#[test]
fn uninstalling_by_the_manual_keeps_what_a_placement_created() {
    let fleet = Fleet::with().hub_member_with(registration("eu-1", &[("env", "prod")])).kubelet().start();
    let hub = &fleet.hub;
    hub.apply(&web_placement("shop", "web:1"));
    hub.wait_condition("crp", "", "shop", "Ready");
    let uid = hub.get("deploy", "shop", "web")["metadata"]["uid"].take();

    // The last command takes its rights away.
    fleet.operator.may_lose_its_lease();
    let manual = read("docs/install.md");
    let (_, section) = manual.split_once("\n## Uninstalling\n").unwrap();
    for command in section.lines().filter_map(|line| line.strip_prefix("kubectl ")) {
        fleet.kubectl(command.split_whitespace().take_while(|word| *word != "#")).ok();
    }

    for resource in ["crd", "validatingadmissionpolicies", "validatingadmissionpolicybindings"] {
        assert_eq!(hub.list(resource, "").len(), 0, "{resource}");
    }
    hub.prove_collector("deployments");
    let web = &hub.get("deploy", "shop", "web")["metadata"];
    assert_eq!(web["uid"], uid);
    assert!(web["ownerReferences"].is_null() && web["deletionTimestamp"].is_null(), "{web}");
}
