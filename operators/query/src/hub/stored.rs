//! What the hub's caches keep of each object. With ten thousand pairs, that has to be little.

use std::time::Duration;

use chrono::{DateTime, Utc};
use pennant_api::{
    Condition, Reason,
    condition::{self, READY, STALLED},
    names::member_of,
    query::{
        CLUSTERS_ANNOTATION, EXTENSION_ANNOTATION, MultiClusterQuerySpec, MultiClusterQueryStatus, Page, QUERY_LABEL,
    },
};
use pennant_runtime::{Item, Key, Metadata, cache, text};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::value::RawValue;

use super::fingerprint::fingerprint;
use crate::{answer::TEXT_BYTES, received::ReceivedAnswer};

/// A MultiClusterQuery.
pub struct StoredQuery {
    pub uid: String,
    pub generation: i64,
    pub created: DateTime<Utc>,
    /// What its reader has added to `deleteAfter`.
    extension: Duration,
    pub spec: Result<MultiClusterQuerySpec, String>,
    pub status: StatusSummary,
}

/// Enough of a status to tell whether another differs from it.
#[derive(Clone, Debug, Default)]
pub struct StatusSummary {
    pub observed_generation: i64,
    pub conditions: Vec<Condition>,
    pub answered_at: Option<DateTime<Utc>>,
    pub results_fingerprint: u64,
    /// Of the whole status.
    pub fingerprint: u64,
}

/// A MemberQuery. All that comes from its status is the member's word.
pub struct StoredMemberQuery {
    pub uid: Box<str>,
    pub query: Key,
    pub revision: Box<str>,
    /// Its `bytesPerSecond`.
    pub share: u32,
    /// The size of the whole object.
    pub bytes: usize,
    /// The revision that the status is about.
    pub status_revision: Option<Box<str>>,
    pub answer: Option<ReceivedAnswer>,
    /// The member says that nothing failed.
    pub ready: bool,
    /// Why the answer is not current.
    pub behind: Option<Box<str>>,
    /// Why the agent cannot read the spec.
    pub agent_too_old: Option<Box<str>>,
    pub page: Option<Box<Page>>,
}

/// The query that a QueryPage belongs to.
pub struct PageOwner {
    pub name: String,
    pub uid: String,
}

#[derive(PartialEq)]
pub struct StoredNamespace {
    /// The selector that limits the clusters of its queries.
    pub allowed_clusters: Option<String>,
}

#[derive(Deserialize)]
struct Object<Meta, Spec, Status> {
    metadata: Meta,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    status: Status,
}

/// A part that is decoded on its own, so that a mistake in it does not hide the object.
type Raw = Option<Box<RawValue>>;

fn parse<T: DeserializeOwned>(raw: &Raw) -> Result<T, String> {
    serde_json::from_str(raw.as_ref().map_or("{}", |raw| raw.get())).map_err(|error| error.to_string())
}

fn metadata(item: &Item) -> Option<Metadata> {
    let object: Object<Metadata, IgnoredAny, IgnoredAny> = cache::decoded(item)?;
    Some(object.metadata)
}

impl StoredQuery {
    /// A query that is being deleted counts as gone.
    pub fn read(item: &Item) -> Option<Self> {
        let Object::<Metadata, Raw, Raw> { metadata, spec, status } = cache::decoded(item)?;
        if metadata.is_terminating() {
            return None;
        }
        let extension = metadata.annotations.get(EXTENSION_ANNOTATION).and_then(|text| text.parse().ok());
        Some(Self {
            uid: item.uid.clone(),
            generation: metadata.generation,
            created: metadata.creation_timestamp,
            extension: extension.as_ref().map_or(Duration::ZERO, pennant_api::Duration::get),
            spec: parse(&spec),
            status: parse(&status).as_ref().map(StatusSummary::of).unwrap_or_default(),
        })
    }

    /// Whether it has the condition `Satisfied`.
    pub fn has_expect(&self) -> bool {
        self.spec.as_ref().is_ok_and(|spec| spec.resources.iter().any(|resource| resource.expect.is_some()))
    }

    /// The time until `deleteAfter` is up.
    pub fn life_left(&self, now: DateTime<Utc>) -> Option<Duration> {
        let life = self.spec.as_ref().ok()?.delete_after.as_ref()?.get() + self.extension;
        Some(life.saturating_sub((now - self.created).to_std().unwrap_or_default()))
    }
}

impl StatusSummary {
    pub fn of(status: &MultiClusterQueryStatus) -> Self {
        let MultiClusterQueryStatus { observed_generation, conditions, clusters, answered_at, problems, .. } = status;
        let results_fingerprint = fingerprint(&status.results);
        let other_fields = (observed_generation, conditions, clusters, answered_at, problems, status.problems_omitted);
        Self {
            observed_generation: *observed_generation,
            conditions: conditions.clone(),
            answered_at: *answered_at,
            results_fingerprint,
            fingerprint: fingerprint(&(results_fingerprint, other_fields)),
        }
    }

    pub fn is_over_budget(&self) -> bool {
        condition::find(&self.conditions, STALLED).is_some_and(|stalled| stalled.has_reason(Reason::OverBudget))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MemberSpec {
    query: String,
    revision: Box<str>,
    bytes_per_second: u32,
    pages: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MemberStatus {
    conditions: Vec<MemberCondition>,
    revision: Option<Box<str>>,
    answer: Option<String>,
    behind: Option<String>,
    page: Option<Box<Page>>,
}

/// A condition as a member wrote it, with any field missing.
#[derive(Default, Deserialize)]
#[serde(default)]
struct MemberCondition {
    r#type: String,
    status: String,
    reason: String,
    message: String,
}

impl StoredMemberQuery {
    pub fn read(item: &Item) -> Option<Self> {
        member_of(&item.key.namespace)?;
        let Object::<IgnoredAny, MemberSpec, Raw> { spec, status, .. } = cache::decoded(item)?;
        // A status that cannot be read must not make the object look absent, or the hub would try to create it.
        // It counts as an answer that cannot be unpacked.
        let status = parse(&status).unwrap_or_else(|_| MemberStatus {
            revision: Some(spec.revision.clone()),
            answer: Some("?".into()),
            ..MemberStatus::default()
        });
        let ready = status.conditions.iter().find(|condition| condition.r#type == READY);
        let too_old = ready.filter(|ready| Reason::parse(&ready.reason) == Some(Reason::AgentTooOld));
        let wants_page = spec.pages.is_some() && status.revision.as_ref() == Some(&spec.revision);
        let (namespace, name) = spec.query.split_once('/').unwrap_or_default();
        Some(Self {
            uid: item.uid.as_str().into(),
            query: Key::new(namespace, name),
            share: spec.bytes_per_second,
            bytes: item.json.len(),
            answer: status.answer.as_deref().map(ReceivedAnswer::new),
            ready: ready.is_some_and(|ready| ready.status == "True"),
            behind: status.behind.as_deref().map(bounded),
            agent_too_old: too_old.map(|ready| bounded(&ready.message)),
            page: if wants_page { status.page } else { None },
            status_revision: status.revision,
            revision: spec.revision,
        })
    }

    /// Whether the status is about the spec as it is now.
    pub fn is_answered(&self) -> bool {
        self.status_revision.as_ref() == Some(&self.revision)
    }
}

fn bounded(message: &str) -> Box<str> {
    text::bounded(message, TEXT_BYTES).into()
}

impl PageOwner {
    pub fn read(page: &Item) -> Option<Self> {
        let metadata = metadata(page)?;
        let uid = metadata.labels.get(QUERY_LABEL)?;
        let owner = metadata.owner_references.into_iter().find(|owner| owner.uid == *uid)?;
        Some(Self { name: owner.name, uid: owner.uid })
    }
}

impl StoredNamespace {
    pub fn read(namespace: &Item) -> Option<Self> {
        Some(Self { allowed_clusters: metadata(namespace)?.annotations.remove(CLUSTERS_ANNOTATION) })
    }
}
