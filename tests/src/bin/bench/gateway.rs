//! The gateway against going to the member directly, what a stream costs others, and what tunnels cost in memory.

use std::{
    env,
    path::Path,
    process::Stdio,
    thread,
    time::{Duration, Instant},
};

use futures::StreamExt;
use pennant_testbed::{
    Api, Authority, Cluster, Cmd, Fleet, Gateway, LogServer, Member, block_on, eventually,
    figures::{Figure, Samples, Scale},
    holds, pennant_binary, registration, runtime,
    simulated::{Simulation, tunnel},
};
use serde_json::{Value, json};

use crate::load::{Changes, config_maps, send, work};

/// Another build of `pennant`, such as one from before the gateway, to hold the agent's memory against.
const BASELINE: &str = "PENNANT_BASELINE";
const ENDLESS: &str = "flood-1000000";

pub fn run(scale: Scale) {
    let hub = Cluster::with("hub").without_audit().front_proxy(&Authority::new("front-proxy"));
    let fleet = Fleet::with().hub(hub).member_with(registration("m", &[]), Cluster::with("m").without_audit()).start();
    let member = fleet.member("m");
    let gateway = Gateway::start(&fleet.hub, 1);
    agent_memory(&fleet.hub, member, scale);

    let _logs = LogServer::start(member);
    let through = fleet.hub.through("m");
    listing(member, &through, scale);
    streaming(member, &through, scale);
    beside_streams(&fleet.hub, member, &through, scale);
    idle_tunnels(&fleet.hub, &gateway, scale.pick(1000, 10), scale);
}

/// Leaves the member at the level Read.
fn agent_memory(hub: &Cluster, member: &Member, scale: Scale) {
    let idle = |binary: &Path| {
        member.agent.set_binary(binary);
        let mut sizes = Vec::from_iter((0..scale.pick(5, 1)).map(|_| {
            member.agent.restart();
            thread::sleep(Duration::from_secs(scale.pick(12, 1)));
            member.agent.rss() as f64 / f64::from(1 << 20)
        }));
        sizes.sort_by(f64::total_cmp);
        sizes[sizes.len() / 2]
    };
    let baseline = env::var_os(BASELINE).map(|binary| idle(Path::new(&binary)));
    let off = idle(pennant_binary());
    let figure = Figure::new("idle agent, with the gateway off", off, "MiB");
    match baseline {
        Some(baseline) => figure.against_value(BASELINE, baseline).at_most(1.0).print(),
        None => figure.at_most(20.0).print(),
    }
    hub.patch("creg", "", "m", &json!({"spec": {"agent": {"gateway": "Read"}}}));
    hub.wait_condition("creg", "", "m", "Gateway");
    // No pod plays the agent here, so the Work that has raised its level would stay.
    hub.try_delete("work", &member.namespace, "pennant-agent-settings").ok();
    Figure::new("idle agent, with a tunnel", idle(pennant_binary()), "MiB").against_value("off", off).print();
}

fn discard(command: &Cmd) {
    assert!(command.command().stdout(Stdio::null()).status().expect("kubectl").success(), "{command}");
}

/// The median times of the same kubectl command, through the gateway and directly. They take turns.
fn compare(member: &Api, through: &Api, args: &[&str], rounds: usize) -> [Duration; 2] {
    let commands = [through, member].map(|api| api.kubectl(args));
    commands.iter().for_each(discard);
    let mut samples = [Samples::default(), Samples::default()];
    for _ in 0..rounds {
        for (command, samples) in commands.iter().zip(&mut samples) {
            samples.time(|| discard(command));
        }
    }
    samples.map(|samples| samples.median())
}

fn add_pods(member: &Api, namespace: &str, names: impl Iterator<Item = String>) {
    member.create_namespace(namespace);
    let pods: Vec<_> = names.map(|name| LogServer::pod(namespace, &name)).collect();
    block_on(send(member, "pods", &pods));
}

fn listing(member: &Api, through: &Api, scale: Scale) {
    let count = scale.pick(500, 20);
    add_pods(member, "many", (0..count).map(|number| format!("web-{number}")));
    for flags in [&[][..], &["-o", "json"]] {
        let [tunnelled, direct] =
            compare(member, through, &[&["get", "pods", "-n", "many"], flags].concat(), scale.pick(21, 1));
        let name = format!("kubectl get of {count} pods {}", flags.join(" "));
        Figure::time(&name, tunnelled).against("directly", direct).at_most(1.5).print();
    }
}

fn streaming(member: &Api, through: &Api, scale: Scale) {
    let mebibytes = scale.pick(256, 4);
    let pod = format!("flood-{mebibytes}");
    add_pods(member, "logs", [pod.clone(), ENDLESS.into()].into_iter());
    let times = compare(member, through, &["logs", "-n", "logs", &pod], scale.pick(5, 1));
    let [tunnelled, direct] = times.map(|time| f64::from(mebibytes) / time.as_secs_f64());
    Figure::new("kubectl logs", tunnelled, "MiB/s").against_value("directly", direct).at_least(0.5).print();
}

/// A stream that is read as fast as it comes takes both cores, so its baseline is the same stream without the gateway.
fn beside_streams(hub: &Cluster, member: &Member, through: &Api, scale: Scale) {
    let beside = |name: &str, api: &Api, streams: usize, output: fn() -> Stdio| {
        let start =
            |_| api.kubectl(["logs", "-n", "logs", ENDLESS]).command().stdout(output()).spawn().expect("kubectl");
        let readers: Vec<_> = (0..streams).map(start).collect();
        thread::sleep(Duration::from_secs(scale.pick(5, 1)));
        let times = [delivery(hub, member, name, scale), heartbeat_gap(hub, member, scale)];
        for mut reader in readers {
            assert!(reader.try_wait().expect("kubectl").is_none(), "the stream has ended");
            reader.kill().and_then(|()| reader.wait()).expect("an end");
        }
        times
    };
    let at_rest = beside("rest", through, 0, Stdio::null);
    let unread = beside("unread", through, 8, Stdio::piped);
    let direct = beside("direct", member, 1, Stdio::null);
    let flowing = beside("flowing", through, 1, Stdio::null);
    for (load, times, baseline_name, baseline) in
        [("8 full streams", unread, "at rest", at_rest), ("a stream at full rate", flowing, "a direct one", direct)]
    {
        for (index, (measure, target)) in
            [("a Work's delivery", 1.25), ("longest heartbeat gap", 1.05)].into_iter().enumerate()
        {
            let figure = Figure::time(&format!("{measure}, beside {load}"), times[index]);
            figure.against(baseline_name, baseline[index]).at_most(target).print();
        }
    }
}

fn delivery(hub: &Cluster, member: &Member, namespace: &str, scale: Scale) -> Duration {
    member.create_namespace(namespace);
    let mut changes = Changes::of(member, "configmaps", namespace);
    let mut samples = Samples::default();
    for round in 0..scale.pick(60, 3) {
        let name = format!("{namespace}-{round}");
        let manifests = config_maps(namespace, &name, 1);
        samples.time(|| {
            block_on(send(hub, "works", &[work(member, &name, &manifests)]));
            changes.until(|object| object["metadata"]["name"] == manifests[0]["metadata"]["name"]);
        });
        thread::sleep(Duration::from_millis(100));
    }
    samples.median()
}

fn heartbeat_gap(hub: &Cluster, member: &Member, scale: Scale) -> Duration {
    let mut changes = Changes::of(hub, "leases", &member.namespace);
    let mut next = || {
        changes.until(|lease: &Value| lease["metadata"]["name"] == "pennant-heartbeat");
        Instant::now()
    };
    let seen = Vec::from_iter((0..scale.pick(4, 2)).map(|_| next()));
    seen.windows(2).map(|pair| pair[1] - pair[0]).max().expect("two heartbeats")
}

fn idle_tunnels(hub: &Cluster, gateway: &Gateway, count: usize, scale: Scale) {
    let replica = &gateway.replicas[0];
    replica.restart();
    let members = Simulation::start(hub);
    let names = members.join_many("edge", count, &[]);
    let agents: Vec<_> = names.iter().map(|name| tunnel::as_agent(hub, name).client()).collect();
    let opening = futures::stream::iter(names.iter().zip(&agents)).map(|(name, agent)| async move {
        let connection = tunnel::dial(agent, name, name).await.expect("a tunnel");
        let _context = runtime().enter();
        tunnel::serve(connection, |_| None)
    });
    let _tunnels: Vec<_> = block_on(opening.buffer_unordered(16).collect());
    let period = Duration::from_secs(scale.pick(30, 1));
    let before = replica.cpu_time();
    thread::sleep(period);
    let share = (replica.cpu_time() - before).div_duration_f64(period);
    eventually("every tunnel is open", || holds(gateway.metric("gateway_tunnels") == [count as u64 + 1], "fewer"));
    Figure::mebibytes(&format!("gateway with {count} idle tunnels, peak"), replica.peak_rss()).at_most(128.0).print();
    Figure::new("its processor", 100.0 * share, "%").print();
}
