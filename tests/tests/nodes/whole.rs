//! A whole cluster: a control plane and one node with containerd, kubelet, kube-proxy and CoreDNS.
//!
//! Cluster N has its API server at 10.200.N.1, its node at 10.200.N.2, and its pods in 10.244.N.0/24. Each node has network
//! and mount namespaces of its own, because the kubelet and containerd have fixed ports and paths.

use std::{fs, ops::Deref, path::Path, thread};

use pennant_testbed::*;
use serde_json::{Value, json};

use crate::{images::BUSYBOX, isolation::cni_plugins};

/// The name of cluster 1's API server. Only CoreDNS knows it, and its certificate does not cover it.
pub const HUB_HOST: &str = "hub.fleet.test";

/// The kubelet sets these for the whole machine unless they already read so, so it is shown copies that do.
const NAMESPACES: &str = r#"set -e
for folder in /run /var/lib /var/log; do mount -t tmpfs tmpfs $folder; done
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  copy=$(mktemp -p /run)
  echo "${setting#*=}" >"$copy"
  [ ! -e "/proc/sys/${setting%=*}" ] || mount --bind "$copy" "/proc/sys/${setting%=*}"
done
mount --make-rshared /
echo 1 >/proc/sys/net/ipv4/ip_forward
echo ready
exec sleep 2147483647"#;

const CONNECT: &str = r#"set -e
ip link add node$1 type veth peer name eth0 netns $2
ip address add 10.200.$1.1/24 dev node$1
ip link set node$1 up
ip route add 10.244.$1.0/24 via 10.200.$1.2
# Only the hub's API server dials a cluster IP, that of the gateway.
[ $1 != 1 ] || ip route add 10.96.0.0/16 via 10.200.1.2
nsenter --target $2 --net sh -ec "ip link set lo up; ip address add 10.200.$1.2/24 dev eth0; ip link set eth0 up
  ip route add default via 10.200.$1.1""#;

/// Derefs to its control plane.
pub struct WholeCluster {
    cluster: Cluster,
    namespaces: Process,
    containerd: Process,
    kubelet: Process,
    _services: [Process; 3],
}

impl WholeCluster {
    /// Returns when its node is ready.
    pub fn start(name: &str, number: u8) -> Self {
        let api = format!("10.200.{number}.1");
        let address = format!("10.200.{number}.2");
        let namespaces = Cmd::new(tool("unshare")).args(["--net", "--mount", "sh", "-c", NAMESPACES]).spawn("node");
        namespaces.wait_log("ready");
        Cmd::new("sh").args(["-c", CONNECT, "sh", &number.to_string(), &namespaces.pid().to_string()]).ok();
        let spawn = |program: &str, args: &[&str]| {
            enter(&namespaces, program).args(args).env("GOGC", "400").spawn(&format!("{name}-{program}"))
        };
        let containerd = spawn("containerd", &["--config", &containerd_config(number)]);

        let cluster = Cluster::with(name)
            .without_audit()
            .front_proxy(&Authority::new("front-proxy"))
            .san(&api)
            // A pod's loopback is its own, so it could not reach the testbed's usual cluster IPs. These stay inside the
            // test's network namespace.
            .api_flag("--service-cluster-ip-range=10.96.0.0/16")
            .san("10.96.0.1")
            .api_flag("--bind-address=0.0.0.0")
            .api_flag(&format!("--advertise-address={api}"))
            .api_flag("--endpoint-reconciler-type=lease")
            .api_flag("--kubelet-preferred-address-types=InternalIP")
            .controller_flag("--controllers=node-lifecycle-controller,disruption-controller")
            .start();
        let admin = fs::read_to_string(cluster.kubeconfig()).unwrap().replace("127.0.0.1", &api);
        let admin = scratch_file("kubeconfig", admin);
        let config = |value: Value| format!("--config={}", scratch_file("config.json", value.to_string()));

        let kubelet = config(kubelet_config(&address));
        let kubelet =
            spawn("kubelet", &[&kubelet, "--kubeconfig", &admin, "--hostname-override=node", "--node-ip", &address]);
        let corefile = format!(
            ". {{\n bind {address}\n hosts {{\n 10.200.1.1 {HUB_HOST}\n fallthrough\n }}\n \
             kubernetes cluster.local {{\n kubeconfig {admin} {name}\n }}\n}}\n"
        );
        let services = [
            spawn("kube-scheduler", &["--kubeconfig", &admin, "--leader-elect=false", "--secure-port=0"]),
            spawn("kube-proxy", &[&config(proxy_config(&admin))]),
            spawn("coredns", &["-conf", &scratch_file("Corefile", corefile)]),
        ];
        eventually(&format!("the node of {name} is ready"), || {
            services.iter().chain([&containerd, &kubelet]).for_each(Process::assert_running);
            let node = cluster.try_get("node", "", "node")?;
            holds(condition(&node, "Ready")["status"] == "True" && node["spec"]["taints"].is_null(), &node)
        });
        Self { cluster, namespaces, containerd, kubelet, _services: services }
    }

    /// containerd's own client, on the images and containers that the kubelet sees.
    pub fn ctr(&self, args: impl IntoIterator<Item: AsRef<str>>) -> Cmd {
        enter(&self.namespaces, "ctr").args(["--namespace", "k8s.io"]).args(args)
    }

    /// An operator's pods that are not on their way out.
    pub fn pods(&self, role: Role) -> Vec<Value> {
        let mut pods = self.list_labelled("pods", role.namespace(), &format!("app.kubernetes.io/name={}", role.name()));
        pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        pods
    }

    /// Waits until an operator has this many pods, all ready and with this image.
    #[track_caller]
    pub fn wait_pods(&self, role: Role, count: usize, image: &str) -> Vec<Value> {
        eventually(&format!("{} has {count} ready pods of {image}", role.name()), || {
            let pods = self.pods(role);
            let fits = |pod: &Value| {
                pod["spec"]["containers"][0]["image"] == image && condition(pod, "Ready")["status"] == "True"
            };
            let statuses: Value = pods.iter().map(|pod| pod["status"]["containerStatuses"].clone()).collect();
            holds(pods.len() == count && pods.iter().all(fits), statuses).map(|()| pods)
        })
    }

    /// What a person would look at after a failure.
    fn describe(&self) {
        let show = |line: &str| self.kubectl(line.split(' ')).run().stdout;
        eprintln!("=== {} ===\n{}", self.name(), show("get pods -A -o wide"));
        eprintln!("{}", show("get events -A --field-selector type=Warning"));
        for role in [Role::Hub, Role::Agent, Role::Gateway, Role::Dns] {
            let pods = format!("-n {} -l app.kubernetes.io/name={}", role.namespace(), role.name());
            eprintln!("{}", show(&format!("logs {pods} --tail=40 --prefix --ignore-errors")));
        }
    }
}

/// Control groups belong to no namespace here, so only removing the containers removes theirs.
impl Drop for WholeCluster {
    fn drop(&mut self) {
        if thread::panicking() {
            self.describe();
        }
        self.kubelet.kill();
        let tasks = self.ctr(["tasks", "list", "--quiet"]).run().stdout;
        self.ctr(["tasks", "delete", "--force"]).args(tasks.lines()).run();
        self.containerd.kill();
    }
}

impl Deref for WholeCluster {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

fn enter(namespaces: &Process, program: &str) -> Cmd {
    let target = namespaces.pid().to_string();
    Cmd::new(tool("nsenter")).args(["--target", &target, "--net", "--mount", &tool(program).to_string_lossy()])
}

fn containerd_config(number: u8) -> String {
    let ipam =
        json!({"type": "host-local", "subnet": format!("10.244.{number}.0/24"), "routes": [{"dst": "0.0.0.0/0"}]});
    let bridge = json!({"type": "bridge", "bridge": "pods", "isGateway": true, "ipam": ipam});
    let networks = scratch("cni");
    let network = json!({"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]});
    fs::write(networks.join("pods.conflist"), network.to_string()).unwrap();
    let quoted = |path: &Path| json!(path).to_string();
    let config = [
        "version = 2",
        "disabled_plugins = ['io.containerd.internal.v1.opt']",
        "[plugins.'io.containerd.grpc.v1.cri']",
        &format!("sandbox_image = '{BUSYBOX}'"),
        "restrict_oom_score_adj = true",
        "disable_apparmor = true",
        "[plugins.'io.containerd.grpc.v1.cri'.cni]",
        &format!("bin_dir = {}", quoted(&cni_plugins().unwrap())),
        &format!("conf_dir = {}", quoted(&networks)),
    ];
    scratch_file("containerd.toml", config.join("\n"))
}

fn kubelet_config(address: &str) -> Value {
    json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
        "authorization": {"mode": "AlwaysAllow"},
        "cgroupsPerQOS": false,
        "enforceNodeAllocatable": [],
        "failSwapOn": false,
        "protectKernelDefaults": true,
        "evictionHard": {"memory.available": "1Mi"},
        "clusterDNS": [address],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        "nodeStatusUpdateFrequency": "2s",
    })
}

fn proxy_config(kubeconfig: &str) -> Value {
    json!({
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        "clientConnection": {"kubeconfig": kubeconfig},
        "hostnameOverride": "node",
        "mode": "iptables",
        "conntrack": {"maxPerCore": 0, "min": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"},
    })
}
