//! How long a standby replica takes to lead.

use std::{thread, time::Duration};

use pennant_testbed::{
    figures::{Figure, Samples, Scale},
    *,
};
use serde_json::Value;

pub fn run(scale: Scale) {
    let hub = Cluster::with("hub").without_controllers().without_audit().start();
    hub.install("config/hub");
    let holder =
        || hub.find("lease", "pennant-system", "pennant-hub").unwrap_or_default()["spec"]["holderIdentity"].take();
    let mut leader = hub.run(Role::Hub, &[]);
    leader.wait_log("leading");
    let mut hand_over = |signal: Signal, samples: &mut Samples| {
        let standby = hub.run(Role::Hub, &[]);
        let old = holder();
        standby.wait_log("standing by");
        samples.time(|| {
            leader.signal(signal);
            while [&old, &Value::Null].contains(&&holder()) {
                standby.assert_running();
                thread::sleep(Duration::from_millis(2));
            }
        });
        leader = standby;
    };
    let mut stopped = Samples::default();
    let mut killed = Samples::default();
    (0..scale.pick(20, 2)).for_each(|_| hand_over(Signal::TERM, &mut stopped));
    hand_over(Signal::KILL, &mut killed);
    Figure::time("standby leads after SIGTERM, median", stopped.median()).print();
    Figure::time("standby leads after SIGTERM, worst", stopped.percentile(100)).at_most(2000.0).print();
    Figure::time("standby leads after SIGKILL", killed.median()).print();
}
