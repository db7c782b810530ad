//! Between two operators of an agent: registration says which level the gateway has, and hears how its tunnels stand.

use pennant_api::gateway::{Level, TunnelState};
use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct TunnelLink {
    level: watch::Sender<Level>,
    state: watch::Sender<TunnelState>,
}

impl TunnelLink {
    /// Returns whether that is news.
    pub fn set_level(&self, level: Level) -> bool {
        self.level.send_if_modified(|current| std::mem::replace(current, level) != level)
    }

    pub fn levels(&self) -> watch::Receiver<Level> {
        self.level.subscribe()
    }

    /// Returns whether that is news.
    pub fn set_state(&self, state: TunnelState) -> bool {
        self.state.send_if_modified(|current| std::mem::replace(current, state.clone()) != state)
    }

    pub fn states(&self) -> watch::Receiver<TunnelState> {
        self.state.subscribe()
    }
}
