//! What a watch tells its reader.

use std::time::Instant;

use bytes::Bytes;
use futures::{FutureExt, SinkExt, StreamExt, channel::mpsc, stream::BoxStream};

use crate::{Error, Item};

/// How many events may wait for a reader.
pub const BUFFERED: usize = 16;

#[derive(Clone, Debug)]
pub enum Event {
    /// A list begins. What has not been `Applied` again by the next `Synced` is gone.
    Restarted {
        resource_version: String,
        asked: Instant,
    },
    /// A Table's `columnDefinitions`, as JSON, for the rows that follow.
    Columns(Bytes),
    Applied(Item),
    Deleted(Item),
    /// The list is complete, and changes follow.
    Synced,
    /// Changes may be missed from now on. `Restarted` follows once the collection can be read again.
    Failed(Error),
}

pub struct Emitter(mpsc::Sender<Event>);

impl Emitter {
    pub async fn emit(&mut self, event: Event) {
        // The receiver is part of the stream that drives this future, so it cannot be gone.
        let _ = self.0.feed(event).await;
    }
}

/// The events that `produce` emits. It runs only while the stream is polled.
pub fn stream<F>(produce: impl FnOnce(Emitter) -> F) -> BoxStream<'static, Event>
where
    F: Future<Output = ()> + Send + 'static,
{
    let (sender, events) = mpsc::channel(BUFFERED);
    let producer = produce(Emitter(sender)).into_stream().filter_map(|()| async { None });
    futures::stream::select(events, producer).boxed()
}
