//! The members as queries and placements see them: through their registrations, never through Leases.

use chrono::{DateTime, Utc};
use pennant_api::{
    Condition, Labels, condition,
    names::{CLUSTER_LABEL, member_namespace},
    registration::{CONNECTED, JOINED},
};
use serde::Deserialize;
use serde_json::Value;

use crate::{Cache, Cluster, Item, Metadata, Rendering, Watch, cache, kinds, watch::SHORT_LIFE};

/// What matters of a `ClusterRegistration`. In the cache its key is `Key::new("", name)`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Member {
    pub name: String,
    pub uid: String,
    /// The registration's labels, plus the implicit `pennant.dev/cluster`.
    pub labels: Labels,
    pub values: Value,
    /// The UID of the member's `kube-system`, once it has joined.
    pub id: Option<String>,
    /// Its hub namespace exists, so objects can be written there.
    pub has_namespace: bool,
    pub joined: bool,
    pub connected: bool,
    /// When `connected` last changed. What the member said before that may be out of date.
    pub since: Option<DateTime<Utc>>,
    pub read_only: bool,
    /// The registration is being deleted.
    pub leaving: bool,
}

impl Member {
    /// `None` if the registration cannot be read.
    pub fn of(item: &Item) -> Option<Self> {
        let Registration { mut metadata, spec, status } = cache::decoded(item)?;
        metadata.labels.insert(CLUSTER_LABEL.into(), item.key.name.clone());
        Some(Self {
            name: item.key.name.clone(),
            uid: item.uid.clone(),
            labels: metadata.labels,
            values: spec["values"].clone(),
            id: status.member["id"].as_str().map(str::to_owned),
            has_namespace: status.namespace.is_some_and(|namespace| !namespace.is_empty()),
            joined: condition::is_true(&status.conditions, JOINED),
            connected: condition::is_true(&status.conditions, CONNECTED),
            since: condition::find(&status.conditions, CONNECTED).map(|connected| connected.last_transition_time),
            read_only: spec["agent"]["access"] == "ReadOnly",
            leaving: metadata.deletion_timestamp.is_some(),
        })
    }

    pub fn namespace(&self) -> String {
        member_namespace(&self.name)
    }
}

/// All ClusterRegistrations. The hub's operators share this watch, and the two below.
pub fn registrations(hub: &Cluster) -> Watch {
    Watch::new(hub, kinds::REGISTRATION.all()).renewed_within(SHORT_LIFE).shared()
}

/// All Works of all members, whole. A page is in memory at once, and a Work may weigh a megabyte. But each page costs
/// the API server in proportion to all that is left of the list, so small Works must come in long pages.
pub fn works(hub: &Cluster) -> Watch {
    Watch::new(hub, kinds::WORK.all()).page_bytes(2 << 20).shared()
}

/// The MemberDiffs of all members, whole.
pub fn member_diffs(hub: &Cluster) -> Watch {
    Watch::new(hub, kinds::MEMBER_DIFF.all()).page_size(25).shared()
}

/// The metadata of all the hub's Namespaces.
pub fn namespaces(hub: &Cluster) -> Watch {
    Watch::new(hub, kinds::NAMESPACE.all()).rendered(Rendering::Metadata).renewed_within(SHORT_LIFE).shared()
}

/// Watches the fleet. `changed` gets the old and the new member, and only when they differ.
pub fn watch(
    hub: &Cluster,
    mut changed: impl FnMut(Option<&Member>, Option<&Member>) + Send + 'static,
) -> Cache<Member> {
    Cache::start(registrations(hub), Member::of, move |_, old, new| {
        if old != new {
            changed(old, new);
        }
    })
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Registration {
    metadata: Metadata,
    spec: Value,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    namespace: Option<String>,
    member: Value,
    conditions: Vec<Condition>,
}
