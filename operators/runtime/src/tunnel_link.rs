//! Between two operators of an agent: registration says which level the gateway has, and hears how its tunnels stand.

use pennant_api::gateway::{Level, TunnelState};
use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct TunnelLink {
    level: watch::Sender<Level>,
    state: watch::Sender<TunnelState>,
}

impl TunnelLink {
    /// Returns whether that is news. The tunnels of the former level then no longer count.
    pub fn set_level(&self, level: Level) -> bool {
        let is_news = *self.level.borrow() != level;
        if is_news {
            self.set_state(TunnelState::Closed);
            self.level.send_replace(level);
        }
        is_news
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
