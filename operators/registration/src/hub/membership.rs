//! What the hub remembers of a member, kept in the annotations of its namespace.

use k8s_openapi::{api::core::v1::Namespace, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use pennant_api::names::{CLUSTER_LABEL, member_namespace, member_of};
use pennant_runtime::{Cache, Cluster, Item, Metadata, Queue, Result, fleet, kinds};
use serde::{Deserialize, Serialize};

use crate::object::{self, to_json};

const ANNOTATION: &str = "pennant.dev/membership";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MembershipRecord {
    /// The highest `spec.reissue` so far.
    pub reissue: i64,
    /// Ends the names of the member's ServiceAccounts. A deleted account's tokens work for some seconds more, so a new
    /// epoch revokes them by taking the rights from those names.
    pub epoch: String,
    /// The only cluster that may use this name.
    pub id: Option<String>,
    /// The UID that the agent's ServiceAccount had when that cluster was accepted in this epoch.
    pub account: Option<String>,
    /// The agent has used a credential of this epoch.
    pub joined: bool,
}

impl MembershipRecord {
    /// A new epoch, in which no credential exists yet.
    pub fn open(reissue: i64, id: Option<String>) -> Self {
        Self { reissue, epoch: format!("{:08x}", fastrand::u32(..)), id, account: None, joined: false }
    }
}

#[derive(Debug, PartialEq)]
pub struct MemberNamespace {
    pub uid: String,
    resource_version: String,
    pub terminating: bool,
    pub record: Option<MembershipRecord>,
}

impl MemberNamespace {
    fn read(item: &Item) -> Option<Self> {
        member_of(&item.key.name)?;
        let metadata = Metadata::of(item).ok()?;
        Some(Self {
            uid: item.uid.clone(),
            resource_version: item.resource_version.clone(),
            terminating: metadata.is_terminating(),
            record: metadata.annotations.get(ANNOTATION).and_then(|text| serde_json::from_str(text).ok()),
        })
    }

    /// The cluster that holds this member's name.
    pub fn cluster_id(&self) -> Option<&str> {
        self.record.as_ref()?.id.as_deref()
    }
}

/// `id_freed` is called when a name gives up its cluster, which another name may be waiting for.
pub fn watch(hub: &Cluster, queue: Queue<String>, id_freed: impl Fn() + Send + 'static) -> Cache<MemberNamespace> {
    Cache::start(fleet::namespaces(hub), MemberNamespace::read, move |key, old, new| {
        queue.add(member_of(&key.name).unwrap_or_default().to_owned());
        let old_id = old.and_then(MemberNamespace::cluster_id);
        if old_id.is_some() && old_id != new.and_then(MemberNamespace::cluster_id) {
            id_freed();
        }
    })
}

/// Stores the record, on condition that the namespace is still as `observed`; creates the namespace if there was none.
pub async fn write(
    hub: &Cluster,
    namespaces: &Cache<MemberNamespace>,
    member: &str,
    observed: Option<&MemberNamespace>,
    record: &MembershipRecord,
) -> Result<()> {
    let name = member_namespace(member);
    let metadata = ObjectMeta {
        resource_version: observed.map(|observed| observed.resource_version.clone()),
        labels: Some([(CLUSTER_LABEL.into(), member.into())].into()),
        annotations: Some([(ANNOTATION.into(), to_json(record).to_string())].into()),
        ..object::cluster_scoped(&name)
    };
    let namespace = Namespace { metadata, ..Namespace::default() };
    let written = match observed {
        Some(_) => hub.merge_patch(&kinds::NAMESPACE.named("", &name), &namespace).await?,
        None => hub.create(&kinds::NAMESPACE.all(), &namespace).await?,
    };
    namespaces.remember(&written);
    Ok(())
}
