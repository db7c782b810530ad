//! Names, in Events on its registration, what a leaving member was given. The Works' own Events go with its namespace.

use pennant_api::{Reason, registration::OnLeave, work::WorkSpec};
use pennant_manifest::Identity;
use pennant_runtime::{Cluster, Key, Rendering, Result, Subject, archives, kinds, text};
use serde::Deserialize;

use crate::hub::registration::Registration;

/// Each Work may weigh a megabyte.
const PAGE_SIZE: usize = 10;

#[derive(Deserialize)]
struct Stored {
    spec: WorkSpec,
}

/// The pages show one moment, so a Work that the member finishes with meanwhile is still named.
pub async fn name_delivered_objects(hub: &Cluster, registration: &Registration) -> Result<()> {
    let fate = match registration.spec.on_leave {
        OnLeave::Release => "which keep running",
        OnLeave::FollowWorkPolicy => "which follow its policy.deletion if the member is online",
    };
    let subject =
        Subject { kind: &kinds::REGISTRATION, key: &Key::new("", registration.name()), uid: &registration.uid };
    let mut path = kinds::WORK.within(&registration.namespace()).param("limit", PAGE_SIZE);
    loop {
        let page = match hub.page(&path, Rendering::Objects).await {
            Err(error) if error.is_not_found() => return Ok(()),
            page => page?,
        };
        for work in &page.items {
            let Ok(Stored { spec }) = work.decode() else { continue };
            let manifests = match &spec.workload.shared {
                Some(shared) => archives::manifests(hub, shared).await.unwrap_or_default(),
                None => spec.workload.manifests,
            };
            let releases =
                spec.workload.charts.iter().map(|chart| format!("release {}/{}", chart.namespace, chart.name));
            let objects = releases.chain(manifests.iter().flat_map(Identity::of).map(|object| object.to_string()));
            for objects in text::lists_for_events(objects) {
                subject.normal(hub, Reason::Releasing, &format!("Work {} lets go of {objects}, {fate}", work.key.name));
            }
        }
        if page.next.is_empty() {
            return Ok(());
        }
        path = path.param("continue", page.next);
    }
}
