//! Lets several readers follow one collection over one watch, which ends with the last of them.

use std::{convert::Infallible, sync::Arc};

use futures::{StreamExt, stream::BoxStream};
use http::HeaderValue;
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::{
    connection::LONGEST_BACKOFF,
    event::{self, BUFFERED, Emitter, Event},
    follow, pages,
    source::Source,
};
use crate::{Path, Rendering, Result, SharedByKey, Task, backoff, store::version};

/// What must be equal for two watches of a cluster to be one.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Sameness {
    user: Option<HeaderValue>,
    collection: Path,
    rendering: Rendering,
}

struct SharedWatch {
    readers: Arc<Mutex<Readers>>,
    _task: Task,
}

#[derive(Default)]
struct Readers {
    senders: Vec<mpsc::Sender<Event>>,
    /// Whether anything has been sent, which a new reader has then missed.
    has_begun: bool,
}

pub fn events(source: Source) -> BoxStream<'static, Event> {
    event::stream(|mut emitter| async move {
        let sameness = Sameness {
            user: source.cluster.user().cloned(),
            collection: source.collection.clone(),
            rendering: source.rendering,
        };
        let watches = source.cluster.shared_state(SharedByKey::<Sameness, SharedWatch>::default);
        let watch = watches.get_or_start(&sameness, || SharedWatch::start(source.clone()));
        for failures in 1.. {
            let Err(error) = watch.read(&source, &mut emitter).await;
            emitter.emit(Event::Failed(error)).await;
            tokio::time::sleep(backoff::after(failures, LONGEST_BACKOFF)).await;
        }
    })
}

impl SharedWatch {
    fn start(source: Source) -> Self {
        let readers = Arc::<Mutex<Readers>>::default();
        Self { _task: Task::spawn(broadcast(follow::events(source), readers.clone())), readers }
    }

    /// Passes the watch's events on. A reader that comes late lists the collection for itself, which disturbs no
    /// other, and only that list can fail here.
    async fn read(&self, source: &Source, emitter: &mut Emitter) -> Result<Infallible> {
        let (sender, mut events) = mpsc::channel(BUFFERED);
        let is_late = {
            let mut readers = self.readers.lock();
            readers.senders.push(sender);
            readers.has_begun
        };
        let mut own_list = None;
        let mut backlog = Vec::new();
        if is_late {
            let mut list = std::pin::pin!(pages::list(source, emitter));
            while own_list.is_none() {
                tokio::select! {
                    listed = &mut list => own_list = Some(version(&listed?)),
                    Some(event) = events.recv() => backlog.push(event),
                }
            }
        }
        let mut events =
            futures::stream::iter(backlog).chain(futures::stream::poll_fn(|waker| events.poll_recv(waker)));
        while let Some(event) = events.next().await {
            if is_news(&event, &mut own_list) {
                emitter.emit(event).await;
            }
        }
        // The senders live as long as `self`.
        std::future::pending().await
    }
}

async fn broadcast(mut events: BoxStream<'static, Event>, readers: Arc<Mutex<Readers>>) {
    while let Some(event) = events.next().await {
        let senders = {
            let mut readers = readers.lock();
            readers.has_begun = true;
            readers.senders.retain(|sender| !sender.is_closed());
            readers.senders.clone()
        };
        for sender in senders {
            let _ = sender.send(event.clone()).await;
        }
    }
}

/// Whether an event adds to a reader's own list, which had the version `own_list`. The watch's next list replaces that.
fn is_news(event: &Event, own_list: &mut Option<u64>) -> bool {
    let Some(listed) = *own_list else { return true };
    match event {
        // Without versions to compare, hearing a change twice is better than missing it.
        Event::Applied(item) | Event::Deleted(item) => listed == 0 || version(&item.resource_version) > listed,
        Event::Synced => false,
        Event::Restarted { .. } => {
            *own_list = None;
            true
        }
        Event::Columns(_) | Event::Failed(_) => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Item;

    fn applied(version: u64) -> Event {
        let resource_version = version.to_string();
        Event::Applied(Item { key: Default::default(), uid: String::new(), resource_version, json: Default::default() })
    }

    #[test]
    fn a_late_reader_hears_only_what_is_newer_than_its_own_list() {
        let events = [applied(3), Event::Synced, applied(7), applied(8)];
        assert_eq!(events.map(|event| is_news(&event, &mut Some(7))), [false, false, false, true]);
    }

    #[test]
    fn after_a_restore_a_late_reader_hears_lower_versions_too() {
        let restarted = Event::Restarted { resource_version: "2".into(), asked: std::time::Instant::now() };
        let mut own_list = Some(7);
        assert_eq!([restarted, applied(1), Event::Synced].map(|event| is_news(&event, &mut own_list)), [true; 3]);
    }
}
