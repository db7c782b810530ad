//! An admitted query: the members that it asks, and the MemberQuery spec that each should have.

use std::sync::Arc;

use pennant_api::query::{AskedCluster, MemberQuerySpec, Mode, MultiClusterQuerySpec, ResourceQuery};
use pennant_runtime::{Key, fleet::Member};

use super::{access::Grant, fingerprint::fingerprint, stored::StoredMemberQuery};
use crate::compile::{CLUSTER, CompiledResource};

/// The answers or pages of one query that the hub may hold at once, and the bounds on one member's part of that.
const QUERY_BYTES: usize = 16 << 20;
const MIN_MEMBER_BYTES: usize = 16 << 10;
const MAX_MEMBER_BYTES: usize = 256 << 10;

pub struct Assignment {
    pub key: Key,
    pub uid: String,
    pub generation: i64,
    pub spec: MultiClusterQuerySpec,
    pub resources: Arc<[CompiledResource]>,
    pub grant: Grant,
}

impl Assignment {
    /// The member of this name, if the query selects it.
    pub fn member(&self, name: &str) -> Option<&Member> {
        let members = &self.grant.members;
        members.binary_search_by(|member| member.name.as_str().cmp(name)).ok().map(|index| &*members[index])
    }

    pub fn key_for(&self, member: &Member) -> Key {
        Key::new(member.namespace(), &self.uid)
    }

    /// Every revision starts with the generation, and whether cluster-scoped resources may be read.
    fn revision_prefix(&self) -> String {
        format!("{}{}/", self.generation, if self.grant.cluster_scoped { "c" } else { "n" })
    }

    /// Whether a revision is of this spec, however long ago it was asked.
    pub fn is_revision_of_spec(&self, revision: &str) -> bool {
        revision.starts_with(&self.revision_prefix())
    }

    /// A live answer from before a member's absence is not current, so its return makes a new revision.
    pub fn revision(&self, member: &Member) -> String {
        let prefix = self.revision_prefix();
        match self.spec.mode {
            Mode::Live => format!("{prefix}{:x}", fingerprint(&(member.since, self.labels(member)))),
            Mode::Once => prefix,
        }
    }

    /// The member's labels, if an expression can see them.
    fn labels<'a>(&self, member: &'a Member) -> Option<&'a pennant_api::Labels> {
        if self.resources.iter().any(|resource| resource.uses(CLUSTER)) { Some(&member.labels) } else { None }
    }

    /// Whether the member's MemberQuery is to be created or changed now.
    pub fn must_ask(&self, member: &Member, stored: Option<&StoredMemberQuery>, share: u32) -> bool {
        if !member.joined || !member.connected || !member.has_namespace {
            return false;
        }
        let Some(stored) = stored else { return true };
        // A share is raised only fourfold, so that a count of pairs near a power of two does not rewrite them all.
        let share_fits = stored.share <= share && stored.share.saturating_mul(4) > share;
        *stored.revision != self.revision(member) || (self.writes_on_change() && !share_fits)
    }

    /// Whether its members write whenever their answers change.
    pub fn writes_on_change(&self) -> bool {
        self.spec.mode == Mode::Live && self.spec.pages.is_none()
    }

    pub fn spec_for(&self, member: &Member, share: u32) -> MemberQuerySpec {
        let for_member = |query: &ResourceQuery| ResourceQuery { name: None, expect: None, ..query.clone() };
        MemberQuerySpec {
            query: self.key.to_string(),
            revision: self.revision(member),
            cluster: AskedCluster {
                name: member.name.clone(),
                labels: self.labels(member).cloned().unwrap_or_default(),
            },
            namespaces: self.grant.namespaces.clone(),
            cluster_scoped: self.grant.cluster_scoped,
            mode: self.spec.mode,
            refresh: self.spec.refresh.clone(),
            resources: self.spec.resources.iter().map(for_member).collect(),
            pages: self.spec.pages.clone(),
            max_bytes: (QUERY_BYTES / self.grant.members.len().max(1)).clamp(MIN_MEMBER_BYTES, MAX_MEMBER_BYTES) as u32,
            bytes_per_second: share,
        }
    }
}
