//! Looks up a placement's dependencies for a pass, and times the wait for changes that come with its own.

use pennant_api::placement::Dependency;
use pennant_runtime::{Digest, Key};

use super::environment::Environment;
use crate::{
    clock::Millis,
    placement::Placement,
    rollout::{Dependencies, Found, PassInput},
};

/// `kubectl apply` sends its objects one by one, and a dependent may come before its dependency.
const SETTLE: Millis = 2000;
/// How long a dependency may prolong that with changed sources that it has yet to read. They may never stop changing.
const LONGEST_SETTLE: Millis = 30_000;
const RECHECK: Millis = 300;

/// What is kept between passes.
pub struct Order {
    pub dependencies: Dependencies,
    /// When the settling is looked at again, while it lasts.
    pub wake: Option<Millis>,
    generation: i64,
    revision: String,
    /// Of the content, which includes each cluster's values. Absent until this process has had some.
    version: Option<Digest>,
    /// When this process saw any of those three change.
    changed_at: Option<Millis>,
}

impl Order {
    /// A change that the status knows of is no news, so a restart delays nothing.
    pub fn new(placement: &Placement) -> Self {
        Self {
            dependencies: Dependencies::default(),
            wake: None,
            generation: placement.status.observed_generation,
            revision: placement.status.revision.clone().unwrap_or_default(),
            version: None,
            changed_at: None,
        }
    }

    /// Returns whether the clusters that wait for a change have to be looked at again.
    pub fn update(&mut self, hub: &impl Environment, input: &PassInput) -> bool {
        let now = input.now.millis();
        let version = input.content.map(|content| content.version);
        let has_new_values = std::mem::replace(&mut self.version, version).is_some_and(|known| Some(known) != version);
        if self.generation != input.placement.metadata.generation || self.revision != input.revision() || has_new_values
        {
            self.generation = input.placement.metadata.generation;
            self.revision = input.revision().into();
            self.changed_at = Some(now);
        }
        // A preview changes nothing, and so needs nothing.
        let listed = match input.spec {
            Some(spec) if !spec.fields.suspend && !input.is_preview() && input.content.is_some() => {
                spec.fields.depends_on.as_slice()
            }
            _ => &[],
        };
        // Before the intents are read, so that one which is about to be replaced never passes for the present one.
        self.wake = self.settling_until(hub, listed, now);
        let find = |dependency: &Dependency| {
            let key = Key::new("", &dependency.name);
            let earlier = self.dependencies.found(&dependency.name);
            let found = hub.placement(&key).map(|placement| Found::new(&placement, hub.memory().intent(&key), earlier));
            (dependency.clone(), found)
        };
        let dependencies = Dependencies { listed: listed.iter().map(find).collect(), is_settling: self.wake.is_some() };
        let has_changed = dependencies != self.dependencies;
        self.dependencies = dependencies;
        has_changed
    }

    fn settling_until(&self, hub: &impl Environment, listed: &[Dependency], now: Millis) -> Option<Millis> {
        let changed_at =
            self.changed_at.filter(|at| !listed.is_empty() && (*at..at + LONGEST_SETTLE).contains(&now))?;
        if now < changed_at + SETTLE {
            return Some(changed_at + SETTLE);
        }
        let pending_changes = &hub.memory().pending_changes;
        let is_unread = |dependency: &Dependency| pending_changes.has_unread_sources(&Key::new("", &dependency.name));
        listed.iter().any(is_unread).then_some(now + RECHECK)
    }
}
