//! What the decisions of one pass have in common.

use crate::{clock::Now, placement::Placement, revision::Content, spec::Spec};

#[derive(Clone, Copy)]
pub struct PassInput<'a> {
    pub placement: &'a Placement,
    /// Absent for a deleted placement.
    pub spec: Option<&'a Spec>,
    /// Absent for a deleted placement, and while the revision is held.
    pub content: Option<&'a Content>,
    /// The id that a member reports if it is the hub itself.
    pub hub_id: &'a str,
    pub now: Now,
}

impl PassInput<'_> {
    /// The revision that the clusters should have. While it is held, that is the last one.
    pub fn revision(&self) -> &str {
        match self.content {
            Some(content) => &content.revision,
            None if self.placement.is_deleted() => "",
            None => self.placement.status.revision.as_deref().unwrap_or_default(),
        }
    }

    pub fn rolls_back(&self) -> bool {
        self.content.is_some_and(|content| content.restored.is_some())
    }

    pub fn is_preview(&self) -> bool {
        self.spec.is_some_and(|spec| spec.fields.policy.preview)
    }
}
