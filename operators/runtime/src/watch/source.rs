//! What a watch follows, and the paths of its requests.

use std::time::Duration;

use crate::{Cluster, Path, Rendering};

/// The life of a watch whose silence must be noticed about as soon as that of a member. It is also under the
/// idle limit of common load balancers.
pub const SHORT_LIFE: Duration = Duration::from_secs(25);

#[derive(Clone)]
pub struct Source {
    pub cluster: Cluster,
    pub collection: Path,
    pub rendering: Rendering,
    pub page_size: u32,
    /// The size in bytes to aim at for a page.
    pub page_bytes: Option<usize>,
    /// The longest that one watch request lasts.
    pub life: Duration,
}

impl Source {
    pub fn watch_path(&self, version: &str, life: Duration) -> Path {
        let watch = self.collection.clone().param("watch", true).param("allowWatchBookmarks", true);
        watch.param("resourceVersion", version).param("timeoutSeconds", life.as_secs())
    }
}
