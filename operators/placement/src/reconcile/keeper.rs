//! Sees to it that the newest revision's content is stored, without holding a rollout up if it cannot be.

use pennant_api::placement::HistoryEntry;

use crate::{archives::Revisions, clock::Millis, revision::Content};

const RETRY: Millis = 30_000;

#[derive(Default)]
pub struct Keeper {
    /// Set while storing fails.
    pub retry_at: Option<Millis>,
}

impl Keeper {
    /// Also stores again what someone has deleted. Content of another revision than the entry's is left alone.
    pub async fn keep(&mut self, store: &impl Revisions, entry: &mut HistoryEntry, content: &Content, now: Millis) {
        self.retry_at.take_if(|at| *at <= now);
        if entry.revision != content.revision || self.retry_at.is_some() {
            return;
        }
        if let Some(digest) = &entry.content
            && store.has_revision(digest).await
        {
            return;
        }
        let encoded = content.snapshot().encode();
        match store.keep_revision(&encoded.digest, encoded.json).await {
            Ok(()) => {
                entry.content = Some(encoded.digest);
                entry.archives = content.charts.iter().map(|chart| chart.archive.digest.clone()).collect();
            }
            Err(error) => {
                tracing::warn!(%error, revision = entry.revision, "there will be no rollback to this revision");
                self.retry_at = Some(now + RETRY);
            }
        }
    }
}
