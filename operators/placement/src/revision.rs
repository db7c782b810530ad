//! Step 2: makes one content with one hash of the sources, or keeps the last revision.

mod content;
mod digest;
mod kept;
pub mod loss;

use std::sync::Arc;

pub use content::Content;
#[cfg(test)]
pub use content::Restored;
pub use digest::KnownDigest;
use pennant_api::placement::SourcesRecord;
use pennant_runtime::{Digest, Outcome};

use crate::{clock::Millis, history::History, source::Gap};

/// A placement's present content, or what holds it at its last revision.
#[derive(Default)]
pub struct Revision {
    /// Absent while held, and before the first collection.
    pub content: Option<Arc<Content>>,
    pub hold: Option<Outcome>,
    /// While held, the content before that, if this process has seen it.
    pub last_good: Option<Arc<Content>>,
    /// While held, what the sources name now.
    pub held_back: Option<HeldBack>,
    /// The next `status.sources`.
    pub sources: SourcesRecord,
    /// What could not be read in the selected Namespaces.
    pub gaps: Vec<Gap>,
    /// When the last collection that was not held began.
    pub accepted_at: Millis,
    pub history: History,
    /// During a rollback, what the clusters are given in place of `content`, or why that cannot be had.
    pub restored: Option<Result<Arc<Content>, Outcome>>,
}

#[derive(Clone)]
pub struct HeldBack {
    pub content: Arc<Content>,
    /// No source is missing from it.
    pub is_whole: bool,
}

impl Revision {
    /// The hash of the content, as in `status.revision`.
    pub fn hash(&self) -> Option<&str> {
        self.content.as_ref().map(|content| content.revision.as_str())
    }

    /// What the clusters should have.
    pub fn delivered(&self) -> Option<&Arc<Content>> {
        match &self.restored {
            Some(restored) => restored.as_ref().ok(),
            None => self.content.as_ref(),
        }
    }

    /// Changes whenever some cluster's Works may have to.
    pub fn version(&self) -> Option<Digest> {
        let content = self.delivered()?;
        Some(if content.restored.is_some() {
            Digest::of_json(&(content.version, &content.revision))
        } else {
            content.version
        })
    }

    pub fn accept(&mut self, content: Content, sources: SourcesRecord, gaps: Vec<Gap>, collected_at: Millis) {
        (self.hold, self.last_good, self.held_back) = (None, None, None);
        self.content = Some(Arc::new(content));
        self.sources = sources;
        self.gaps = gaps;
        self.accepted_at = collected_at;
    }

    pub fn hold(&mut self, cause: Outcome, held_back: HeldBack) {
        self.last_good = self.content.take().or(self.last_good.take());
        self.hold = Some(cause);
        self.held_back = Some(held_back);
    }

    /// Every source was read in full.
    pub fn is_complete(&self) -> bool {
        self.hold.is_none() && self.gaps.is_empty()
    }
}
