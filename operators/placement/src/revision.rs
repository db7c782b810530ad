//! Step 2: makes one content with one hash of the sources, or keeps the last revision.

mod content;

use std::sync::Arc;

pub use content::Content;
use pennant_runtime::Outcome;

use crate::{clock::Millis, source::Gap};

/// A placement's present content, or what holds it at its last revision.
#[derive(Default)]
pub struct Revision {
    /// Absent while held, and before the first collection.
    pub content: Option<Arc<Content>>,
    pub hold: Option<Outcome>,
    /// What could not be read in the selected Namespaces.
    pub gaps: Vec<Gap>,
    /// When the last collection that was not held began.
    pub accepted_at: Millis,
}

impl Revision {
    /// The hash of the content, as in `status.revision`.
    pub fn hash(&self) -> Option<&str> {
        self.content.as_ref().map(|content| content.revision.as_str())
    }

    pub fn accept(&mut self, content: Content, gaps: Vec<Gap>, collected_at: Millis) {
        *self = Self { content: Some(Arc::new(content)), hold: None, gaps, accepted_at: collected_at };
    }

    pub fn hold(&mut self, cause: Outcome) {
        self.content = None;
        self.hold = Some(cause);
    }

    /// Every source was read in full.
    pub fn is_complete(&self) -> bool {
        self.hold.is_none() && self.gaps.is_empty()
    }
}
