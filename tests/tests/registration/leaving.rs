//! A departure that Kubernetes holds up.

use pennant_runtime::Catalog;
use pennant_testbed::{Fleet, block_on, condition, eventually, holds, registration, simulated};

use crate::assert_says;

#[test]
fn an_api_that_keeps_the_namespace_from_going_is_named() {
    let fleet = Fleet::with().start();
    let hub = &fleet.hub;
    hub.apply(&registration("stuck", &[]));
    hub.wait_condition("creg", "", "stuck", "Issued");
    hub.add_broken_api("down.example");
    let client = simulated::connect(hub);
    eventually("discovery fails", || {
        let broken = block_on(Catalog::read(&client)).map_err(|error| error.to_string())?.broken;
        holds(!broken.is_empty(), "it does not")
    });

    hub.delete("creg", "", "stuck");
    hub.wait_for("creg", "", "stuck", |registration| {
        condition(registration, "Ready")["message"].to_string().contains("down.example/v1")
    });
    assert_says(&fleet.pennant(["leave", "stuck", "--timeout=1s"]).fails(), "kubectl get apiservices");
}
