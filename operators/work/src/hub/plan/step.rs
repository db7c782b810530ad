//! What the hub's plan for a Work is shown, and what it can ask for.

use chrono::{DateTime, Utc};
use pennant_api::work::{CLEANUP_FINALIZER, WorkStatus};
use pennant_runtime::{Item, Key, Kind, Metadata, Next, Orphaned, Result};
use serde::Deserialize;
use serde_json::Value;

/// All that the hub keeps of a Work.
#[derive(Clone, Copy, PartialEq)]
pub struct WorkSummary {
    pub generation: i64,
    pub finalizers: usize,
    pub has_cleanup_finalizer: bool,
    pub terminating: bool,
}

impl WorkSummary {
    pub fn of(work: &Metadata) -> Self {
        Self {
            generation: work.generation,
            finalizers: work.finalizers.len(),
            has_cleanup_finalizer: work.has_finalizer(CLEANUP_FINALIZER),
            terminating: work.is_terminating(),
        }
    }
}

/// What the hub's watches show of a Work and of what it depends on.
pub struct Watched {
    pub key: Key,
    pub work: WorkSummary,
    /// The Work's namespace belongs to a member.
    pub is_registered: bool,
    pub is_connected: bool,
    /// When the deletion of the Work's namespace began.
    pub namespace_deleted: Option<DateTime<Utc>>,
    /// When the deletion of the Work CRD began.
    pub crd_deleted: Option<DateTime<Utc>>,
}

pub struct LiveWork {
    pub metadata: Metadata,
    pub resource_version: String,
    pub status: WorkStatus,
    /// It was deleted with `--cascade=orphan`.
    pub is_orphaned: bool,
    pub read_at: DateTime<Utc>,
}

impl LiveWork {
    pub fn read(item: &Item, orphaned: &Orphaned, now: DateTime<Utc>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Stored {
            metadata: Metadata,
            #[serde(default)]
            status: WorkStatus,
        }
        let Stored { metadata, status } = item.decode()?;
        let is_orphaned = orphaned.contains(&item.key, &item.uid);
        Ok(Self { metadata, resource_version: item.resource_version.clone(), status, is_orphaned, read_at: now })
    }
}

pub struct Registration {
    pub metadata: Metadata,
    /// Its `onLeave` is `FollowWorkPolicy`.
    pub follows_work_policy: bool,
}

impl Registration {
    pub fn of(object: &Value) -> Option<Self> {
        let metadata = Metadata::deserialize(&object["metadata"]).ok()?;
        Some(Self { metadata, follows_work_policy: object["spec"]["onLeave"] == "FollowWorkPolicy" })
    }
}

pub enum Plan {
    Observe(Look),
    Execute(Action),
    Wait(Next),
}

/// The function that plans on from a live read, which gives `None` for an object that is not there.
pub type Then<T> = Box<dyn FnOnce(Option<T>) -> Plan + Send>;

pub enum Look {
    Work(Then<LiveWork>),
    Registration(String, Then<Registration>),
    Metadata(&'static Kind, Key, Then<Metadata>),
}

/// A change to the Work. One with a `resource_version` is made only to that version.
#[derive(Debug, PartialEq)]
pub enum Action {
    AddFinalizer {
        is_first: bool,
    },
    /// Tells the agent to follow the Work's `deletion` policy.
    ConfirmDeletion {
        uid: String,
        resource_version: String,
    },
    /// Tells the agent to release the Work's objects.
    OrderRelease {
        uid: String,
        resource_version: String,
        cause: String,
    },
    RemoveFinalizer {
        resource_version: String,
        remaining: Vec<String>,
    },
    Delete {
        uid: String,
    },
    WriteStatus {
        uid: String,
        before: WorkStatus,
        after: WorkStatus,
    },
}
