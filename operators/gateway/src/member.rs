//! The member's half: keeps a tunnel to each replica of the gateway, and answers the requests that come down them.

mod dial;
mod relay;
mod serve;

use pennant_api::gateway::{Level, TunnelState};
use pennant_runtime::{Cluster, Membership, TunnelLink};

use self::{dial::Dialler, relay::Relay};

/// The member's API server, as the account of each level.
#[derive(Clone)]
pub struct Accounts {
    pub read: Cluster,
    pub debug: Cluster,
}

/// Never returns. At the level `None` it does nothing, and any change of the level ends every open session.
pub async fn run(hub: Cluster, membership: Membership, accounts: Accounts, link: TunnelLink) {
    let mut levels = link.levels();
    loop {
        let level = *levels.borrow_and_update();
        link.set_state(TunnelState::Closed);
        let relay = Relay { level, read: accounts.read.clone(), debug: accounts.debug.clone() };
        tokio::select! {
            _ = levels.changed() => {}
            () = Dialler::new(&hub, &membership, relay, &link).run(), if level != Level::None => {}
        }
    }
}
