//! Asks a cluster which kinds it serves.

use std::{sync::Arc, time::Instant};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIResource, APIResourceList};

use crate::{Cluster, KeyedState, Kind, Path, Result};

/// Finds kinds one group version at a time, so that a broken API group affects only its own kinds. For everything that a
/// cluster serves, see [`Catalog`](crate::catalog::Catalog).
#[derive(Clone)]
pub struct Discovery {
    cluster: Cluster,
    known: Arc<KeyedState<String, Arc<tokio::sync::Mutex<GroupVersion>>>>,
}

#[derive(Default)]
struct GroupVersion {
    kinds: Vec<Kind>,
    asked: Option<Instant>,
}

impl Discovery {
    pub fn new(cluster: &Cluster) -> Self {
        Self { cluster: cluster.clone(), known: Arc::default() }
    }

    /// The resource behind an `apiVersion` and `kind`. A hit is remembered; `None` always comes from a live read, which
    /// concurrent callers share.
    pub async fn find(&self, api_version: &str, kind: &str) -> Result<Option<Kind>> {
        let wanted = Instant::now();
        let entry = self.known.update(api_version.into(), |entry| entry.clone());
        let mut entry = entry.lock().await;
        let look = |entry: &GroupVersion| entry.kinds.iter().find(|served| served.kind == kind).cloned();
        if look(&entry).is_none() && entry.asked.is_none_or(|asked| asked < wanted) {
            let asked = Some(Instant::now());
            *entry = GroupVersion { kinds: self.served(api_version).await?, asked };
        }
        Ok(look(&entry))
    }

    /// Forgets a group version, for when one of its resources has turned out to be gone.
    pub fn forget(&self, api_version: &str) {
        self.known.remove(api_version);
    }

    /// The kinds of one group version, read live. None if it is not served. Unlike in kube's discovery, the path is
    /// escaped, since `api_version` comes from a manifest.
    pub async fn served(&self, api_version: &str) -> Result<Vec<Kind>> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let Some(list) = self.cluster.get(&Path::group_version(group, version)).await? else { return Ok(Vec::new()) };
        let resources = list.decode::<APIResourceList>()?.resources.into_iter();
        let kind = |APIResource { name, kind, namespaced, .. }| Kind {
            group: group.to_owned().into(),
            version: version.to_owned().into(),
            kind: kind.into(),
            plural: name.into(),
            namespaced,
        };
        Ok(resources.filter(|resource| !resource.name.contains('/')).map(kind).collect())
    }
}
