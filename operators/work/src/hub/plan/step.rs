//! What the hub's plan for a Work is shown, and what it can ask for.

use std::time::Duration;

use chrono::{DateTime, Utc};
use pennant_api::{
    Condition,
    work::{Clearance, WorkStatus},
};
use pennant_runtime::{
    Item, Key, Kind, Metadata, Next, Orphaned, Result,
    claims::{Claims, Inquiry},
};
use serde::Deserialize;
use serde_json::Value;

use super::summary::WorkSummary;

pub const NOTHING_TO_DO: Plan = Plan::Wait(Next::AwaitChange);

/// What the hub's watches show of a Work and of what it depends on.
pub struct Watched {
    pub key: Key,
    pub work: WorkSummary,
    /// The Work's namespace belongs to a member.
    pub is_registered: bool,
    pub is_connected: bool,
    /// When the member went offline, if it is.
    pub disconnected_since: Option<DateTime<Utc>>,
    /// When the deletion of the Work's namespace began.
    pub namespace_deleted: Option<DateTime<Utc>>,
    /// When the deletion of the Work CRD began.
    pub crd_deleted: Option<DateTime<Utc>>,
    /// When someone last deleted any Work by hand.
    pub latest_deletion: Option<DateTime<Utc>>,
    pub now: DateTime<Utc>,
}

impl Watched {
    /// `None` once the time has come.
    pub fn time_until(&self, time: DateTime<Utc>) -> Option<Duration> {
        (time - self.now).to_std().ok().filter(|left| !left.is_zero())
    }
}

pub struct LiveWork {
    pub metadata: Metadata,
    pub resource_version: String,
    pub status: WorkStatus,
    /// It was deleted with `--cascade=orphan`.
    pub is_orphaned: bool,
    /// Its policy deletes no object with it.
    pub releases_all: bool,
    pub read_at: DateTime<Utc>,
}

impl LiveWork {
    pub fn read(item: &Item, orphaned: &Orphaned, now: DateTime<Utc>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Stored {
            metadata: Metadata,
            #[serde(default)]
            spec: StoredSpec,
            #[serde(default)]
            status: WorkStatus,
        }
        #[derive(Default, Deserialize)]
        struct StoredSpec {
            #[serde(default)]
            policy: Value,
        }
        let Stored { metadata, spec, status } = item.decode()?;
        orphaned.observe(&item.key, &metadata);
        let releases_all = spec.policy["deletion"] == "None" || spec.policy["preview"] == true;
        let is_orphaned = orphaned.contains(&item.key, &item.uid);
        Ok(Self {
            metadata,
            resource_version: item.resource_version.clone(),
            status,
            is_orphaned,
            releases_all,
            read_at: now,
        })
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
    /// What the placements want of these objects. `None` while they cannot tell.
    Claims(Box<Inquiry>, Then<Claims>),
}

impl Look {
    /// The same look, whose plan then goes through `next`.
    pub fn and_then(self, next: impl FnOnce(Plan) -> Plan + Send + 'static) -> Self {
        match self {
            Self::Work(then) => Self::Work(Box::new(|found| next(then(found)))),
            Self::Registration(name, then) => Self::Registration(name, Box::new(|found| next(then(found)))),
            Self::Metadata(kind, key, then) => Self::Metadata(kind, key, Box::new(|found| next(then(found)))),
            Self::Claims(inquiry, then) => Self::Claims(inquiry, Box::new(|found| next(then(found)))),
        }
    }
}

pub fn with_live_work(then: impl FnOnce(LiveWork) -> Plan + Send + 'static) -> Plan {
    Plan::Observe(Look::Work(Box::new(|work| work.map_or(NOTHING_TO_DO, then))))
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
    /// Tells the agent which of the objects that it asks about may go.
    Answer {
        uid: String,
        clearance: Clearance,
    },
    /// Leaves the rest of the agent's report as it is.
    SetConditions {
        resource_version: String,
        conditions: Vec<Condition>,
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
