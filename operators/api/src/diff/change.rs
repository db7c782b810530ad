//! What applying a placement would do on one cluster.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Reason,
    schema::is_default,
    work::{Difference, stored_size},
};

/// One cluster's changes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Forecast {
    /// What would happen. An object that would stay as it is has no entry.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
    /// How many more changes there are than the list has room for. Refusals are the last to be left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub changes_omitted: u32,
}

/// One thing that would happen.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    /// Create, TakeOver, Update, Recreate, Delete, Release, RunHook, Hold or Refuse. A Note changes nothing.
    pub action: Action,
    /// The object's API group. Absent for the core group.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub group: String,
    /// The object's kind. Absent if this is about no one object.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub kind: String,
    /// The object's namespace.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// The object's name.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// For a Hold or a Refuse, the reason that the Work or the placement would have.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// The cause, or for a hook its event.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The fields that would change. A Secret's values are never shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<Difference>,
    /// How many more fields there are than the list has room for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fields_omitted: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Action {
    Create,
    TakeOver,
    Update,
    Recreate,
    Delete,
    Release,
    RunHook,
    Hold,
    Refuse,
    #[default]
    Note,
}

impl Change {
    /// One that is about no object.
    pub fn because(action: Action, reason: Reason, message: impl Into<String>) -> Self {
        Self { action, reason: reason.to_string(), message: message.into(), ..Self::default() }
    }

    pub fn note(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    pub fn keep_fields(&mut self, most: usize) {
        self.fields_omitted = self.fields_omitted.saturating_add(self.fields.len().saturating_sub(most) as u32);
        self.fields.truncate(most);
    }
}

impl Forecast {
    pub fn of(changes: Vec<Change>) -> Self {
        Self { changes, changes_omitted: 0 }
    }

    pub fn has_changes(&self) -> bool {
        self.changes_omitted > 0 || self.changes.iter().any(|change| change.action != Action::Note)
    }

    pub fn has_refusals(&self) -> bool {
        self.changes.iter().any(|change| change.action == Action::Refuse)
    }

    /// Leaves out fields, and then changes, until about so many bytes are left. What can do most harm goes last.
    pub fn fit(&mut self, bytes: usize) {
        for most in [20, 3, 0] {
            if stored_size(self) <= bytes {
                return;
            }
            self.changes.iter_mut().for_each(|change| change.keep_fields(most));
        }
        if stored_size(self) <= bytes {
            return;
        }
        self.changes.sort_by_key(|change| match change.action {
            Action::Refuse => 0,
            Action::Delete | Action::Recreate | Action::Hold => 1,
            _ => 2,
        });
        let mut used = 0;
        let fits = |change: &&Change| {
            used += stored_size(change) + 1;
            used <= bytes
        };
        let kept = self.changes.iter().take_while(fits).count();
        self.changes_omitted = self.changes_omitted.saturating_add((self.changes.len() - kept) as u32);
        self.changes.truncate(kept);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn forecast(actions: &[Action]) -> Forecast {
        let field = Difference { path: "/data/key".into(), live: Some("x".repeat(100)), wanted: None };
        let change = |&action| Change { action, fields: vec![field.clone(); 30], ..Change::default() };
        Forecast::of(actions.iter().map(change).collect())
    }

    #[test]
    fn fields_go_before_changes_and_all_that_goes_is_counted() {
        let mut cut = forecast(&[Action::Update, Action::Update]);
        cut.fit(1000);
        assert_eq!((cut.changes.len(), cut.changes[1].fields.len(), cut.changes[1].fields_omitted), (2, 3, 27));
    }

    #[test]
    fn a_refusal_and_then_a_deletion_outlast_other_changes() {
        let mut cut = forecast(&[Action::Update, Action::Create, Action::Delete, Action::Refuse]);
        cut.fit(100);
        assert_eq!(cut.changes.iter().map(|it| it.action).collect::<Vec<_>>(), [Action::Refuse, Action::Delete]);
        assert_eq!(cut.changes_omitted, 2);
    }
}
