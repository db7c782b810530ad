//! The Works of one placement for one cluster, taken together.

use std::sync::Arc;

use pennant_api::Reason;
use pennant_runtime::Digest;

use super::summary::{MemberProblem, WorkSummary};
use crate::clock::Millis;

#[derive(Clone, Default)]
pub struct ClusterWorks {
    /// Those that are not being deleted, by number.
    live: Vec<Arc<WorkSummary>>,
    terminating: Vec<Arc<WorkSummary>>,
    has_terminating: bool,
    /// The UIDs of Works that this process has deleted, which the cache may not show yet.
    deleted: Vec<Box<str>>,
}

impl ClusterWorks {
    pub fn new(cached: Vec<Arc<WorkSummary>>) -> Self {
        let mut works = Self::default();
        works.observe(cached);
        works
    }

    /// Takes in what the cache holds now.
    pub fn observe(&mut self, mut cached: Vec<Arc<WorkSummary>>) {
        self.deleted.retain(|uid| cached.iter().any(|work| work.uid == *uid));
        let count = cached.len();
        self.terminating = cached.iter().filter(|work| work.terminating).cloned().collect();
        cached.retain(|work| !work.terminating && !self.deleted.contains(&work.uid));
        cached.sort_by_key(|work| work.number);
        cached.shrink_to_fit();
        self.has_terminating = cached.len() < count;
        self.live = cached;
    }

    pub fn note_deleted(&mut self, uids: Vec<Box<str>>) {
        self.deleted.extend(uids);
    }

    /// The Works that are not being deleted, by number.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &WorkSummary> + Clone {
        self.live.iter().map(Arc::as_ref)
    }

    pub fn get(&self, number: u32) -> Option<&WorkSummary> {
        self.iter().find(|work| work.number == number)
    }

    /// There are none, or only such as are being deleted.
    pub fn is_empty(&self) -> bool {
        self.live.is_empty()
    }

    pub fn has_terminating(&self) -> bool {
        self.has_terminating
    }

    /// The Works that the cache shows as being deleted.
    pub fn terminating(&self) -> impl Iterator<Item = &WorkSummary> {
        self.terminating.iter().map(Arc::as_ref)
    }

    /// What keeps a deleted Work from going, if that is a hook.
    pub fn failed_delete_hook(&self) -> Option<&MemberProblem> {
        self.terminating().find_map(|work| work.problem_with(Reason::HookFailed))
    }

    pub fn has_only_conflicts(&self) -> bool {
        self.iter().any(|work| !work.only_conflicts.is_empty())
    }

    pub fn in_preview(&self) -> bool {
        self.iter().any(|work| work.preview)
    }

    /// Whether any of them has a policy other than this one.
    pub fn policy_differs(&self, policy: Digest) -> bool {
        self.iter().any(|work| work.policy.is_some()) && self.iter().any(|work| work.policy != Some(policy))
    }

    /// The digest of what they hold, unless a delivery was cut short or one of them is missing.
    pub fn content(&self) -> Option<Digest> {
        let first = self.live.first()?.stamp?;
        let agrees = |work: &WorkSummary| {
            work.stamp.is_some_and(|stamp| stamp.content == first.content && stamp.parts == first.parts)
        };
        if first.parts == self.live.len() && self.iter().all(agrees) { Some(first.content) } else { None }
    }

    /// The Work that was written by the latest delivery.
    pub fn newest(&self) -> Option<&WorkSummary> {
        self.iter().max_by_key(|work| work.stamp.map(|stamp| stamp.at))
    }

    pub fn delivered_at(&self) -> Option<Millis> {
        Some(self.newest()?.stamp?.at)
    }
}
