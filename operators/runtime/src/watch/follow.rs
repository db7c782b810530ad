//! Lists and watches again, with back-off, after any break.
//!
//! kube's watcher would resume from its last version, which a cluster that was restored from a backup may never reach.

use std::{convert::Infallible, sync::Arc};

use futures::stream::BoxStream;

use super::{
    connection::{Connection, LONGEST_BACKOFF},
    event::{self, Emitter, Event},
    objects, pages,
    source::Source,
};
use crate::{Rendering, Result, backoff};

pub fn events(source: Source) -> BoxStream<'static, Event> {
    event::stream(|mut emitter| async move {
        let connection = Arc::new(Connection::new(source));
        loop {
            // A new credential or address may lead to another cluster, where the last version means nothing.
            let swapped = connection.source.cluster.swapped();
            tokio::select! {
                () = swapped => connection.note_abandoned(),
                () = connection.presumed_dead() => connection.note_abandoned(),
                () = follow_then_back_off(&connection, &mut emitter) => {}
            }
        }
    })
}

async fn follow_then_back_off(connection: &Arc<Connection>, emitter: &mut Emitter) {
    let Err(error) = follow(connection, emitter).await;
    // An expired version is routine: a new list mends it.
    let has_expired = error.code() == Some(410);
    let failures = connection.note_failure(has_expired);
    if !has_expired || failures > 2 {
        emitter.emit(Event::Failed(error)).await;
    }
    tokio::time::sleep(backoff::after(failures, LONGEST_BACKOFF)).await;
}

async fn follow(connection: &Arc<Connection>, emitter: &mut Emitter) -> Result<Infallible> {
    connection.probe_watch().await?;
    let source = &connection.source;
    if source.rendering == Rendering::Table || source.page_bytes.is_some() {
        pages::follow(connection, emitter).await
    } else {
        objects::follow(connection, emitter).await
    }
}
