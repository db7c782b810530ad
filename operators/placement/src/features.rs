//! Tells which of the newer parts of a Work something uses, and whether an agent knows them.

use std::ops::BitOr;

use pennant_api::{Reason, work::FEATURES};
use pennant_runtime::{Outcome, text};
use serde_json::Value;

/// Some of [`FEATURES`], one bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Features(u64);

const _: () = assert!(FEATURES.len() <= u64::BITS as usize);

impl Features {
    pub fn matching(is_among: impl Fn(&str) -> bool) -> Self {
        Self(FEATURES.iter().enumerate().filter(|(_, name)| is_among(name)).map(|(bit, _)| 1 << bit).sum())
    }

    pub fn of_manifest(manifest: &Value) -> Self {
        let annotations = &manifest["metadata"]["annotations"];
        Self::matching(|name| annotations.get(name).is_some())
    }

    /// Those that are set in `fields`, which is the `parent` field of a Work's spec.
    pub fn of_fields(parent: &str, fields: &Value) -> Self {
        let is_set = |field: &str| fields.get(field).is_some_and(|value| *value != false);
        Self::matching(|name| name.split_once('.').is_some_and(|(within, field)| within == parent && is_set(field)))
    }

    pub fn has(self, name: &str) -> bool {
        self.names().any(|own| own == name)
    }

    pub fn covers(self, used: Self) -> bool {
        used.0 & !self.0 == 0
    }

    /// Fails unless an agent that knows these knows all that are `used`.
    pub fn check(self, used: Self) -> Result<(), Outcome> {
        if self.covers(used) {
            return Ok(());
        }
        let unknown = text::list(Self(used.0 & !self.0).names(), FEATURES.len());
        let message = format!("its agent does not know {unknown}, so the cluster keeps what it has; upgrade the agent");
        Err(Outcome::stalled(Reason::AgentTooOld, message))
    }

    fn names(self) -> impl Iterator<Item = &'static str> {
        FEATURES.iter().enumerate().filter(move |(bit, _)| self.0 >> bit & 1 == 1).map(|(_, name)| *name)
    }
}

impl BitOr for Features {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_is_used_and_unknown_is_named() {
        let manifest = json!({"metadata": {"annotations": {"pennant.dev/wave": "1", "pennant.dev/other": ""}}});
        let workload = json!({"charts": true, "hooks": false, "hidden": true, "health": true});
        let used = Features::of_manifest(&manifest) | Features::of_fields("workload", &workload);
        let refusal = Features::matching(|name| name == "workload.hidden").check(used).unwrap_err();
        assert!(refusal.message.contains("know workload.charts, pennant.dev/wave, so"), "{refusal:?}");
        assert_eq!(Features::matching(|_| true).check(used), Ok(()));
    }
}
