//! Names, in Events on its registration, what a leaving member was given. The Works' own Events go with its namespace.

use pennant_api::{
    Reason,
    registration::OnLeave,
    work::{Identifier, WorkStatus},
};
use pennant_manifest::Identity;
use pennant_runtime::{Cluster, Item, Key, Result, Subject, kinds, text};
use serde::Deserialize;

use crate::hub::registration::Registration;

#[derive(Deserialize)]
struct Reported {
    #[serde(default)]
    status: WorkStatus,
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
        let Ok(Reported { status }) = work.decode() else { continue };
        let delivered = status.manifest_conditions.into_iter().filter(|manifest| manifest.origin.is_some());
        let objects = delivered.map(|manifest| {
            let Identifier { group, kind, namespace, name, .. } = manifest.identifier;
            Identity { group, kind, namespace, name }
        });
        for objects in text::lists_for_events(objects) {
            subject.normal(hub, Reason::Releasing, &format!("Work {} lets go of {objects}, {fate}", key.name));
        }
    }
    Ok(())
}
