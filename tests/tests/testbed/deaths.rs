//! An operator that ends by itself fails the test, unless the test expects that.

use std::{fs, os::unix::fs::PermissionsExt, panic, path::Path, thread};

use pennant_testbed::*;
use serde_json::json;

/// An operator that runs until the returned file exists, and then fails with these last words.
fn doomed(cluster: &Cluster, last_words: &str) -> (Operator, String) {
    cluster.create_namespace(Role::Dns.namespace());
    let metadata = json!({"name": Role::Dns.name(), "namespace": Role::Dns.namespace()});
    cluster.apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));

    let trigger = scratch("doom").join("now").display().to_string();
    let script = format!(
        "#!/bin/sh\necho started\nuntil rm {trigger} 2>/dev/null; do sleep 0.05; done\necho {last_words}\nexit 1\n"
    );
    // Written by another process, since a child that this one forks meanwhile would hold the file open and busy.
    let program = scratch_file("operator", "");
    Cmd::new("sh").args(["-c", "cat >\"$1\"", "sh", &program]).stdin(script).ok();
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    (cluster.run_binary(Path::new(&program), Role::Dns, &[]), trigger)
}

/// Waits without the testbed, which would notice the death.
fn die(operator: &Operator, trigger: &str) {
    fs::write(trigger, "").unwrap();
    while operator.is_running() {
        thread::yield_now();
    }
}

fn failure_of(test: impl FnOnce()) -> String {
    let panic = panic::catch_unwind(panic::AssertUnwindSafe(test)).expect_err("it should have failed");
    *panic.downcast().expect("a message")
}

#[test]
fn only_an_expected_death_passes() {
    // A death fails every test on its cluster, so these steps have one to themselves.
    let cluster = Cluster::with("deaths").without_controllers().start();

    let (awaited, trigger) = doomed(&cluster, "as planned");
    fs::write(trigger, "").unwrap();
    assert_eq!(awaited.wait_exit().code(), Some(1));

    let (revived, trigger) = doomed(&cluster, "could not renew the Lease");
    revived.may_lose_its_lease();
    fs::write(trigger, "").unwrap();
    eventually("it runs again", || holds(revived.logs().matches("started").count() == 2, revived.logs()));
    cluster.list("namespaces", "");

    for (last_words, may_lose_its_lease) in [("could not renew the Lease", false), ("out of memory", true)] {
        let (operator, trigger) = doomed(&cluster, last_words);
        if may_lose_its_lease {
            operator.may_lose_its_lease();
        }
        die(&operator, &trigger);
        let failures = [
            failure_of(|| drop(cluster.list("namespaces", ""))),
            failure_of(|| operator.restart()),
            failure_of(|| drop(operator)),
        ];
        for failure in failures {
            assert!(failure.contains("died unexpectedly") && failure.contains(last_words), "{failure}");
        }
    }
}
