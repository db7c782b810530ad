//! Runs a test in network, mount and PID namespaces of its own. Nothing in there reaches the machine's network, and its
//! containers and mounts end with it.

use std::{env, path::PathBuf, thread, time::Duration};

use pennant_testbed::{Cmd, find_tool, pennant_binary, skip, tool};

const INSIDE: &str = "PENNANT_ISOLATED";

const PROGRAMS: [&str; 14] = [
    "busybox",
    "containerd",
    "coredns",
    "ctr",
    "ip",
    "iptables",
    "kube-proxy",
    "kube-scheduler",
    "kubelet",
    "nsenter",
    "runc",
    "script",
    "strip",
    "unshare",
];

/// The shell stays as process 1, to reap the shims that containerd detaches.
const SETUP: &str = r#"set -e
mount -t tmpfs tmpfs /dev/shm
ip link set lo up
echo 1 >/proc/sys/net/ipv4/ip_forward
"$@"
exit"#;

/// Calls `test` in isolation, by running the calling test again in there.
pub fn isolated(test: fn()) {
    if env::var_os(INSIDE).is_some() {
        return test();
    }
    let unshare = || Cmd::new(tool("unshare")).args(["--net", "--mount-proc", "--pid", "--fork", "--kill-child"]);
    if let Some(program) = PROGRAMS.iter().find(|program| find_tool(program).is_none()) {
        return skip(&format!("running containers needs {program}, which is not installed"));
    }
    if cni_plugins().is_none() {
        return skip("running containers needs the CNI plugins, which are not installed");
    }
    let probe = unshare().args(["ip", "link", "add", "probe", "type", "bridge"]).run();
    if probe.code != 0 {
        return skip(&format!("running containers needs root and namespaces: {}", probe.stderr.trim()));
    }
    let this = env::current_exe().unwrap().display().to_string();
    let name = thread::current().name().unwrap().to_owned();
    let inside = unshare().args(["sh", "-c", SETUP, "sh", &this, "--exact", &name, "--nocapture"]);
    let inside = inside.env(INSIDE, "1").env("PENNANT_BIN", pennant_binary());
    let output = inside.limit(Duration::from_secs(1200)).run();
    println!("{}", output.stderr);
    // Indented, so that hack/test does not count the inner run's result too.
    assert!(output.code == 0 && output.stdout.contains("1 passed"), "{}", output.stdout.replace('\n', "\n  "));
}

pub fn cni_plugins() -> Option<PathBuf> {
    let beside_tool = find_tool("cnitool").map(|tool| tool.with_file_name("../lib/cni"));
    beside_tool
        .into_iter()
        .chain(["/opt/cni/bin", "/usr/lib/cni"].map(PathBuf::from))
        .find(|folder| folder.join("bridge").exists())
}
