//! What all requests to one replica share.

use std::sync::Arc;

use pennant_runtime::Cluster;

use super::{
    certificate::ServingCertificate, fleet::Fleet, front_proxy::FrontProxyWatch, limits::Limits, replicas::Replicas,
    tunnels::Tunnels,
};

pub struct Context {
    pub hub: Cluster,
    pub certificate: ServingCertificate,
    pub front_proxy: FrontProxyWatch,
    pub fleet: Fleet,
    pub replicas: Replicas,
    pub tunnels: Arc<Tunnels>,
    pub limits: Limits,
}

impl Context {
    pub fn watch(hub: Cluster) -> Self {
        let tunnels = Arc::new(Tunnels::default());
        let to_review = tunnels.clone();
        Self {
            certificate: ServingCertificate::watch(&hub),
            front_proxy: FrontProxyWatch::start(&hub),
            fleet: Fleet::watch(&hub, move |member| to_review.review(member)),
            replicas: Replicas::watch(&hub),
            tunnels,
            limits: Limits::default(),
            hub,
        }
    }
}
