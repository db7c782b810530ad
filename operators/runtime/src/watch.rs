//! Follows a collection for ever: a paged list, then a watch, and a new list whenever continuity is in doubt.
//!
//! kube's watcher follows objects and metadata. It cannot follow Tables or size its pages, so `pages` does those.

mod connection;
mod event;
mod follow;
mod history;
mod objects;
mod pages;
mod shared;
mod source;

use std::time::Duration;

use futures::stream::BoxStream;

use self::source::Source;
pub use self::{event::Event, source::SHORT_LIFE};
use crate::{Cluster, Path, Rendering, page::PAGE_SIZE};

/// The server ends each watch within this time. One that it has not ended soon after is a dead connection.
const WATCH_LIFE: Duration = Duration::from_secs(280);

#[derive(Clone)]
pub struct Watch {
    source: Source,
    is_shared: bool,
}

impl Watch {
    pub fn new(cluster: &Cluster, collection: Path) -> Self {
        let source = Source {
            cluster: cluster.clone(),
            collection,
            rendering: Rendering::Objects,
            page_size: PAGE_SIZE,
            page_bytes: None,
            life: WATCH_LIFE,
        };
        Self { source, is_shared: false }
    }

    pub fn rendered(mut self, rendering: Rendering) -> Self {
        self.source.rendering = rendering;
        self
    }

    /// A page is in memory whole, so kinds with large objects want small pages.
    pub fn page_size(mut self, page_size: u32) -> Self {
        self.source.page_size = page_size;
        self
    }

    /// For objects of unknown size: starts with a small page, and aims at this many bytes with each further one.
    pub fn page_bytes(mut self, bytes: usize) -> Self {
        self.source.page_bytes = Some(bytes);
        self
    }

    /// A connection that has gone silent is noticed only when its watch should have ended.
    pub fn renewed_within(mut self, life: Duration) -> Self {
        self.source.life = life;
        self
    }

    /// Uses one connection with every other shared watch of this collection and rendering on this cluster. That has
    /// the settings of the first of them, and goes at the pace of the slowest reader.
    pub fn shared(mut self) -> Self {
        self.is_shared = true;
        self
    }

    pub(crate) fn collection(&self) -> &Path {
        &self.source.collection
    }

    /// The events. The stream never ends, and reads only as fast as it is polled.
    pub fn events(self) -> BoxStream<'static, Event> {
        if self.is_shared { shared::events(self.source) } else { follow::events(self.source) }
    }
}
