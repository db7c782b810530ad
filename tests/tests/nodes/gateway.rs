//! The gateway's part in the story: two replicas from the chart, and stock kubectl on real pods.

use std::{
    collections::BTreeMap,
    fs,
    io::{Read, Write},
    net::TcpStream,
};

use pennant_testbed::*;
use serde_json::{Value, json};

use crate::{
    images::{BUSYBOX, pennant_image},
    whole::WholeCluster,
};

const NAMESPACE: &str = "talk";
/// It ends when it is told to, so that it is restarted.
const COUNT: &str = r#"echo hello >/dev/shm/index.html; httpd -p 8080 -h /dev/shm; run=$(cat /proc/sys/kernel/random/uuid); n=0
until [ -e /dev/shm/end ]; do n=$((n + 1)); echo "$run $n"; sleep 0.2; done; rm /dev/shm/end; echo "$run ended"; exit 1"#;

fn start_pod(cluster: &Api, name: &str) {
    cluster.create_namespace(NAMESPACE);
    let container = json!({"name": "main", "image": BUSYBOX, "command": ["sh", "-c", COUNT]});
    cluster.apply(&json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": name, "namespace": NAMESPACE, "labels": {"app": "counter"}},
        "spec": {"terminationGracePeriodSeconds": 0, "containers": [container]},
    }));
}

/// It turns the gateway on, and leaves `eu-1` at the level Read.
pub fn follow_the_guide(hub: &WholeCluster) {
    let printed = hub.follow_guide(&read("docs/guides/debug-a-pod.md").replace("busybox:1.37", BUSYBOX)).ok();
    for words in ["Started container", "nameserver", "\nweb-", "admin asked to add a container to the pod shop/web-"] {
        assert!(printed.contains(words), "{words} is not in {printed}");
    }
}

/// The hub's own cluster becomes the member `home`, and `eu-1` is raised again.
pub fn open(hub: &WholeCluster, member: &WholeCluster) {
    let mut home = registration("home", &[]);
    home["spec"] = json!({"agent": {"gateway": "Read"}});
    hub.apply(&home);
    let agent_yaml = secret_text(&hub.wait_exists("secret", "pennant-member-home", "join"), "agent.yaml");
    hub.kubectl(["apply", "-f", "-"]).stdin(agent_yaml).ok();
    hub.patch("creg", "", "eu-1", &json!({"spec": {"agent": {"gateway": "Debug"}}}));
    for cluster in [hub, member] {
        start_pod(cluster, "first");
    }
    for (name, cluster) in [("home", hub), ("eu-1", member)] {
        cluster.wait_condition("pod", NAMESPACE, "first", "Ready");
        hub.wait_condition("creg", "", name, "Gateway");
    }
    hub.wait_for("creg", "", "eu-1", |eu| condition(eu, "Gateway")["message"] == "the tunnel is up at the level Debug");
}

pub fn use_kubectl(hub: &WholeCluster, member: &WholeCluster) {
    hub.kubectl(["create", "clusterrolebinding", "ana", "--clusterrole=pennant:gateway-debugger", "--user=ana"]).ok();
    let fleet = eventually("ana has her role", || {
        let written = hub.as_user("ana", &[]).pennant(["kubeconfig"]).run();
        holds(written.code == 0, &written).map(|()| scratch_file("fleet.kubeconfig", written.stdout))
    });
    let flags = ["--kubeconfig", &fleet, "--context", "eu-1", "-n", NAMESPACE];
    let kubectl = |args: &[&str]| hub.kubectl(flags).args(args);

    assert!(kubectl(&["describe", "pod", "first"]).ok().contains("Started container"));
    let watch = kubectl(&["get", "pods", "-w"]).spawn("watch");
    watch.wait_log("first");
    start_pod(member, "second");
    watch.wait_log("second");
    let logs = kubectl(&["logs", "-f", "first", "--tail=0"]).spawn("logs");
    eventually("the log goes on", || holds(logs.logs().lines().count() > 3, logs.logs()));

    for websockets in ["true", "false"] {
        let over = |command: Cmd| {
            command
                .env("KUBECTL_REMOTE_COMMAND_WEBSOCKETS", websockets)
                .env("KUBECTL_PORT_FORWARD_WEBSOCKETS", websockets)
        };
        let shell = format!("{} {} exec -it first -- sh", tool("kubectl").display(), flags.join(" "));
        let terminal = Cmd::new(tool("script")).args(["--quiet", "--return", "--command", &shell, "/dev/null"]);
        let session = over(terminal).stdin("tty; exit 7\n").run();
        assert!(session.code == 7 && session.stdout.contains("/dev/pts/"), "{session}");
        copy_there_and_back(&|args| over(kubectl(args)));
        forward_a_port(&|args| over(kubectl(args)));
    }
    assert_both_protocols_were_used(hub);

    // It repeats itself, since containerd drops what a container writes while an attach begins or ends.
    let debug = kubectl(&["debug", "first", "--profile=baseline", "--image", BUSYBOX, "--attach", "--", "sh", "-c"]);
    let attached = debug.args(["while :; do echo $((6 * 7)) again; sleep 0.2; done"]).spawn("debug");
    attached.wait_log("42 again");
    assert!(!attached.logs().contains("falling back"), "{}", attached.logs());
    kubectl(&["delete", "pod", "second"]).ok();
}

fn copy_there_and_back(kubectl: &dyn Fn(&[&str]) -> Cmd) {
    let mut random = fastrand::Rng::with_seed(1);
    let content: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(3 << 20).collect();
    let back = scratch("copied").join("file");
    kubectl(&["cp", &scratch_file("file", &content), "first:/dev/shm/file"]).ok();
    kubectl(&["cp", "first:/dev/shm/file", &back.to_string_lossy()]).ok();
    assert!(fs::read(back).unwrap() == content);
}

fn forward_a_port(kubectl: &dyn Fn(&[&str]) -> Cmd) {
    let port = free_port();
    let forward = kubectl(&["port-forward", "first", "--address=127.0.0.1", &format!("{port}:8080")]).spawn("forward");
    forward.wait_log("Forwarding from");
    let mut connection = TcpStream::connect(("127.0.0.1", port)).unwrap();
    connection.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
    let mut page = String::new();
    connection.read_to_string(&mut page).unwrap();
    assert!(page.ends_with("hello\n"), "{page}");
}

/// kubectl falls back from WebSocket, which is a GET, to SPDY without a word.
fn assert_both_protocols_were_used(hub: &WholeCluster) {
    let logs =
        hub.kubectl(["-n", "pennant-system", "logs", "--tail=-1", "-l", "app.kubernetes.io/name=pennant-gateway"]).ok();
    let entries: Vec<Value> = logs.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    for (subresource, sessions) in [("exec", 4), ("portforward", 1)] {
        let path = format!("/api/v1/namespaces/{NAMESPACE}/pods/first/{subresource}");
        let upgraded = |method: &str| {
            entries
                .iter()
                .filter(|entry| entry["path"] == path && entry["method"] == method && entry["code"] == 101)
                .count()
        };
        assert_eq!([upgraded("GET"), upgraded("POST")], [sessions; 2], "{logs}");
    }
}

/// Follows the counters on both clusters while `meanwhile` replaces every replica of the gateway. No line may be lost
/// or repeated.
pub fn follow_logs(hub: &WholeCluster, member: &WholeCluster, meanwhile: impl FnOnce()) {
    let logs = hub.pennant(["logs", "-n", NAMESPACE, "-l", "app=counter", "-c", "main", "-f"]).spawn("fleet-logs");
    logs.wait_log("home/first/main");
    logs.wait_log("eu-1/first/main");
    start_pod(hub, "later");
    member.kubectl(["-n", NAMESPACE, "exec", "first", "-c", "main", "--", "sh", "-c", ": >/dev/shm/end"]).ok();
    eventually("the new pod and the restarted container are followed", || {
        let runs = runs(&logs.logs());
        holds(runs.len() == 4, format!("{:?}", runs.keys()))
    });
    let previous = hub.pennant(["logs", "-n", NAMESPACE, "first", "--previous", "--tail=1"]).ok();
    assert!(previous.starts_with("eu-1/first/main ") && previous.ends_with(" ended\n"), "{previous}");

    meanwhile();
    hub.wait_pods(Role::Gateway, 2, &pennant_image("two"));
    eventually("the old replicas are gone", || {
        let all = hub.list_labelled("pods", "pennant-system", "app.kubernetes.io/name=pennant-gateway");
        holds(all.len() == 2, all.len())
    });
    let before = runs(&logs.logs());
    let after = eventually("three counters go on", || {
        let after = runs(&logs.logs());
        let going = after.iter().filter(|(run, numbers)| numbers.len() > before[*run].len() + 5);
        holds(going.count() == 3, logs.logs()).map(|()| after)
    });
    for (run, numbers) in after {
        assert!(numbers.iter().copied().eq(1..=numbers.len()), "{run}: {numbers:?}");
    }
}

/// The numbers that each run of each container has printed.
fn runs(logs: &str) -> BTreeMap<String, Vec<usize>> {
    let mut runs = BTreeMap::<_, Vec<_>>::new();
    // The last line may be half written.
    let whole_lines = logs.rsplit_once('\n').unwrap_or_default().0.lines();
    for (run, number) in whole_lines.filter(|line| line.contains("/main ")).filter_map(|line| line.rsplit_once(' ')) {
        if let Ok(number) = number.parse() {
            runs.entry(run.to_owned()).or_default().push(number);
        }
    }
    runs
}

pub fn close(hub: &WholeCluster, member: &WholeCluster) {
    for cluster in [hub, member] {
        cluster.delete("namespace", "", NAMESPACE);
    }
    hub.pennant(["leave", "home", "--member-context", hub.name()]).ok();
    assert_eq!(hub.find("clusterrolebinding", "", "pennant-gateway:read"), None);
}
