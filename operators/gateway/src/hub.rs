//! The hub's half: the aggregated API, which takes tunnels from agents and sends users' requests down them.

mod accept;
mod access;
mod certificate;
mod context;
mod crypto;
mod discovery;
mod fleet;
mod front_proxy;
mod limits;
mod members;
mod proxy;
mod replicas;
mod reviews;
mod route;
mod server;
mod tunnels;
mod user;

use std::sync::Arc;

use pennant_runtime::{Cluster, readiness};
use tokio::net::TcpListener;

use self::context::Context;

/// Never returns. Every replica serves, and none leads.
pub fn run(hub: Cluster, listener: TcpListener) -> impl Future<Output = ()> + Send + 'static {
    const CHECK: &str = "gateway";
    readiness::failed(CHECK, "reading the fleet");
    async move {
        let context = Arc::new(Context::watch(hub));
        tokio::join!(context.fleet.current(), context.front_proxy.current());
        let serve = async {
            context.certificate.issued().await;
            readiness::passed(CHECK);
            server::serve(listener, context.clone()).await;
        };
        tokio::join!(context.certificate.keep(), context.replicas.keep(), serve);
    }
}
