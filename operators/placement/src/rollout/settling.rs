//! Times a dependent's wait, after a change of its own, for a change that comes with that to reach its dependencies.

use pennant_runtime::Digest;

use super::input::PassInput;
use crate::{clock::Millis, placement::Placement};

/// `kubectl apply` sends its objects one by one, and a dependent may come before its dependency.
const SHORTEST: Millis = 2000;
/// How long a dependency may prolong that with changed sources that it has yet to read. They may never stop changing.
const LONGEST: Millis = 30_000;
const RECHECK: Millis = 300;

/// What is kept between passes.
pub struct Settling {
    /// When to look again, while it lasts.
    pub until: Option<Millis>,
    generation: i64,
    revision: String,
    /// Of the content, which includes each cluster's values. Absent until this process has had some.
    version: Option<Digest>,
    /// When this process saw any of those three change.
    changed_at: Option<Millis>,
}

impl Settling {
    /// A change that the status knows of is no news, so a restart delays nothing.
    pub fn new(placement: &Placement) -> Self {
        Self {
            until: None,
            generation: placement.status.observed_generation,
            revision: placement.status.revision.clone().unwrap_or_default(),
            version: None,
            changed_at: None,
        }
    }

    pub fn observe(&mut self, input: &PassInput, has_dependencies: bool, has_unread_sources: bool) {
        let now = input.now.millis();
        let generation = input.placement.metadata.generation;
        let version = input.content.map(|content| content.version);
        let has_new_values = self.version.is_some() && self.version != version;
        if self.generation != generation || self.revision != input.revision() || has_new_values {
            self.generation = generation;
            self.revision = input.revision().into();
            self.changed_at = Some(now);
        }
        self.version = version;
        // A clock that was set back ends the wait.
        self.until = match self.changed_at.filter(|at| has_dependencies && *at <= now) {
            Some(at) if now < at + SHORTEST => Some(at + SHORTEST),
            Some(at) if now < at + LONGEST && has_unread_sources => Some(now + RECHECK),
            _ => None,
        };
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{fixtures::at, rollout::scene::Scene};

    /// Whether it lasts at each of these seconds.
    fn lasts<const N: usize>(scene: &mut Scene, has_unread_sources: bool, seconds: [i64; N]) -> [bool; N] {
        let mut settling = Settling::new(&scene.placement);
        seconds.map(|second| {
            scene.now = at(second);
            settling.observe(&scene.input(), true, has_unread_sources);
            settling.until.is_some()
        })
    }

    #[test]
    fn a_change_settles_for_two_seconds_and_unread_sources_prolong_that_up_to_a_limit() {
        let mut scene = Scene::new(json!({}));
        assert_eq!(lasts(&mut scene, false, [10, 11, 12, 5]), [true, true, false, false]);
        assert_eq!(lasts(&mut scene, true, [10, 12, 39, 40]), [true, true, true, false]);
    }

    #[test]
    fn a_restart_is_no_change() {
        let mut scene = Scene::new(json!({}));
        scene.placement.status.observed_generation = scene.placement.metadata.generation;
        scene.placement.status.revision = Some(scene.input().revision().into());
        assert_eq!(lasts(&mut scene, true, [10]), [false]);
    }
}
