//! The way from an agent to its hub, on loopback. It enforces a NetworkPolicy, as the member's network plugin would.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use parking_lot::Mutex;
use pennant_runtime::Task;
use pennant_testbed::{Api, Cluster, block_on, free_port, runtime};
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::Notify,
    task::JoinSet,
};

/// While a NetworkPolicy has this label, new connections are closed. Those that are open stay so.
pub const DENIES: &str = "testbed.pennant.dev/denies-hub";

pub struct Network {
    pub port: u16,
    pub state: Arc<State>,
    _task: Task,
}

#[derive(Default)]
pub struct State {
    /// New connections get no answer, whatever the policies.
    pub is_silent: AtomicBool,
    /// The namespaces whose policies have no effect.
    pub exempt: Mutex<Vec<&'static str>>,
    /// Closes the connections that are open.
    pub severed: Notify,
}

impl Network {
    /// The hub is its own member.
    pub fn to(hub: &Cluster) -> Self {
        let port = free_port();
        let listener = block_on(TcpListener::bind(("127.0.0.1", port))).expect("a free port");
        let state = Arc::<State>::default();
        let (shared, api, hub_port) = (state.clone(), Api::clone(hub), hub.port());
        let _context = runtime().enter();
        let _task = Task::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(serve(client, shared.clone(), api.clone(), hub_port));
            }
        });
        Self { port, state, _task }
    }
}

async fn serve(mut client: TcpStream, state: Arc<State>, member: Api, hub_port: u16) -> anyhow::Result<()> {
    let severed = state.severed.notified();
    if state.is_silent.load(Ordering::SeqCst) {
        severed.await;
        return Ok(());
    }
    let path = format!("/apis/networking.k8s.io/v1/networkpolicies?labelSelector={DENIES}");
    let policies =
        kube::Client::request::<serde_json::Value>(&member.client(), hyper::Request::get(path).body(Vec::new())?)
            .await?;
    let is_exempt =
        |policy: &serde_json::Value| state.exempt.lock().iter().any(|it| policy["metadata"]["namespace"] == *it);
    if !policies["items"].as_array().into_iter().flatten().all(is_exempt) {
        return Ok(());
    }
    let mut server = TcpStream::connect(("127.0.0.1", hub_port)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    tokio::select! {
        copied = copy_bidirectional(&mut client, &mut server) => Ok(copied.map(drop)?),
        () = severed => Ok(()),
    }
}
