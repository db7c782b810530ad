//! Brings an earlier revision back from the history, and follows the Secrets that it reads.

use std::{collections::HashSet, sync::Arc, time::Instant};

use pennant_api::{Reason, names::CONTENT_NAMESPACE, placement::HistoryEntry};
use pennant_runtime::{Outcome, Result};

use super::environment::Environment;
use crate::{
    archives::Revisions,
    placement::Placement,
    revision::Content,
    snapshot::Snapshot,
    source::{self, Interrupted, Query, Reads, Refresh},
};

/// It has reads of its own, since the present revision may not name its Secrets.
pub struct Earlier {
    number: u32,
    reads: Reads,
    refresh: Refresh,
    content: Option<Result<Arc<Content>, Outcome>>,
}

impl Earlier {
    /// The entry's content, or why it cannot be had. `known` is what the last call left.
    pub async fn content(
        known: &mut Option<Self>,
        hub: &impl Environment,
        placement: &Placement,
        entry: &HistoryEntry,
    ) -> Result<Result<Arc<Content>, Outcome>> {
        known.take_if(|earlier| earlier.number != entry.number);
        let earlier = known.get_or_insert_with(|| Self {
            number: entry.number,
            reads: Reads::new(&placement.key),
            refresh: Refresh::default(),
            content: None,
        });
        let now = hub.now().instant;
        if let Some(content) =
            earlier.content.as_ref().filter(|_| !earlier.refresh.is_due(placement, &earlier.reads, now))
        {
            return Ok(content.clone());
        }
        earlier.refresh.begin(placement, &mut earlier.reads, now);
        let content = match restore(hub, &mut earlier.reads, entry).await {
            Ok(content) => Ok(Arc::new(content)),
            Err(Interrupted::Held(fault)) => Err(fault),
            Err(Interrupted::Failed(error)) => return Err(error),
        };
        earlier.refresh.finish(placement, content.is_ok(), now);
        Ok(earlier.content.insert(content).clone())
    }

    pub fn outdate(&mut self, queries: &HashSet<Query>) {
        self.refresh.outdate(queries.clone());
    }

    /// When what could not be had is tried again.
    pub fn wake(&self) -> Option<Instant> {
        self.refresh.wake(&self.reads)
    }
}

pub async fn restore(hub: &impl Environment, reads: &mut Reads, entry: &HistoryEntry) -> Result<Content, Interrupted> {
    let digest = entry.content.as_deref().unwrap_or_default();
    let json = hub.revisions().read_revision(digest).await?;
    let Some(kept) = json.and_then(|json| Snapshot::decode(digest, &json)) else {
        let message = format!("its content is no longer in the hub's namespace {CONTENT_NAMESPACE}");
        return Err(Outcome::stalled(Reason::SourceMissing, message).into());
    };
    let sources = source::restore(hub.reader(), reads, &kept).await?;
    Ok(Content::restored(entry, &kept, sources)?)
}
