//! A member as placements see it: its registration, and what its agent knows.

use std::ops::Deref;

use pennant_api::{Condition, condition, registration::CONNECTED};
use pennant_runtime::{Item, fleet};
use serde::Deserialize;
use serde_json::Value;

use crate::{clock::Millis, features::Features, windows::Windows};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Member {
    pub registration: fleet::Member,
    pub features: Features,
    /// When it last came or went.
    pub connected_since: Millis,
    pub frozen: bool,
    pub windows: Windows,
}

impl Member {
    /// `None` if the registration cannot be read.
    pub fn of(item: &Item) -> Option<Self> {
        #[derive(Deserialize)]
        struct Stored {
            #[serde(default)]
            spec: Value,
            #[serde(default)]
            status: Value,
        }
        let registration = fleet::Member::of(item)?;
        let Stored { spec, status } = item.decode().ok()?;
        let reported = status["member"]["features"].as_array().map_or(&[][..], Vec::as_slice);
        let conditions = Vec::<Condition>::deserialize(&status["conditions"]).unwrap_or_default();
        let connected = condition::find(&conditions, CONNECTED);
        Some(Self {
            registration,
            connected_since: connected.map_or(0, |connected| connected.last_transition_time.timestamp_millis()),
            features: Features::matching(|name| reported.iter().any(|known| known == name)),
            frozen: spec["frozen"] == true,
            windows: Windows::read(&spec["maintenanceWindows"]),
        })
    }
}

impl Deref for Member {
    type Target = fleet::Member;

    fn deref(&self) -> &fleet::Member {
        &self.registration
    }
}
