//! Names, in Events on its registration, what a leaving member was given. The Works' own Events go with its namespace.

use pennant_api::{Reason, registration::OnLeave, work::WorkSpec};
use pennant_manifest::Identity;
use pennant_runtime::{Cluster, Item, Key, Result, Subject, kinds, text};
use serde::Deserialize;

use crate::hub::registration::Registration;

#[derive(Deserialize)]
struct Stored {
    spec: WorkSpec,
}

/// Reads the `works` one at a time, since each may weigh a megabyte.
pub async fn name_delivered_objects(hub: &Cluster, registration: &Registration, works: &[Item]) -> Result<()> {
    let fate = match registration.spec.on_leave {
        OnLeave::Release => "which keep running",
        OnLeave::FollowWorkPolicy => "which follow its policy.deletion if the member is online",
    };
    let subject =
        Subject { kind: &kinds::REGISTRATION, key: &Key::new("", registration.name()), uid: &registration.uid };
    for Item { key, .. } in works {
        let Some(work) = hub.get(&kinds::WORK.named(&key.namespace, &key.name)).await? else { continue };
        let Ok(Stored { spec }) = work.decode() else { continue };
        let objects = spec.workload.manifests.iter().flat_map(Identity::of);
        for objects in text::lists_for_events(objects) {
            subject.normal(hub, Reason::Releasing, &format!("Work {} lets go of {objects}, {fate}", key.name));
        }
    }
    Ok(())
}
