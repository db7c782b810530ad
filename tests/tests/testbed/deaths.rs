//! An operator that ends by itself fails the test, unless the test expects that.

use std::{fs, os::unix::fs::PermissionsExt, panic, path::Path, thread, time::Duration};

use pennant_testbed::*;
use serde_json::json;

/// A death fails every test that uses the cluster at that moment.
static CLUSTER: InTurns<Cluster> = InTurns::new(|| Cluster::with("deaths").without_controllers().start());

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
        thread::sleep(Duration::from_millis(10));
    }
}

fn failure_of(test: impl FnOnce()) -> String {
    let panic = panic::catch_unwind(panic::AssertUnwindSafe(test)).expect_err("it should have failed");
    *panic.downcast().expect("a message")
}

/// Whatever the test does next fails it: a request, a restart, or its end.
fn assert_noticed(cluster: &Cluster, operator: Operator, last_words: &str) {
    let failures = [
        failure_of(|| drop(cluster.list("namespaces", ""))),
        failure_of(|| operator.restart()),
        failure_of(|| drop(operator)),
    ];
    for failure in failures {
        assert!(failure.contains("died unexpectedly") && failure.contains(last_words), "{failure}");
    }
}

#[test]
fn an_end_that_the_test_waits_for_is_no_failure() {
    let cluster = CLUSTER.take();
    let (operator, trigger) = doomed(&cluster, "as planned");
    die(&operator, &trigger);
    assert_eq!(operator.wait_exit().code(), Some(1));
    cluster.list("namespaces", "");
}

#[test]
fn a_lost_lease_fails_the_test() {
    if std::env::var_os("PENNANT_OVERLOADED").is_some() {
        return skip("PENNANT_OVERLOADED allows a lost Lease");
    }
    let cluster = CLUSTER.take();
    let (operator, trigger) = doomed(&cluster, "could not renew the Lease");
    die(&operator, &trigger);
    assert_noticed(&cluster, operator, "could not renew the Lease");
}

#[test]
fn an_operator_that_may_lose_its_lease_is_started_again() {
    let cluster = CLUSTER.take();
    let (operator, trigger) = doomed(&cluster, "could not renew the Lease");
    operator.may_lose_its_lease();
    fs::write(trigger, "").unwrap();
    eventually("it runs again", || holds(operator.logs().matches("started").count() == 2, operator.logs()));
}

#[test]
fn an_operator_that_may_lose_its_lease_may_die_of_nothing_else() {
    let cluster = CLUSTER.take();
    let (operator, trigger) = doomed(&cluster, "out of memory");
    operator.may_lose_its_lease();
    die(&operator, &trigger);
    assert_noticed(&cluster, operator, "out of memory");
}
