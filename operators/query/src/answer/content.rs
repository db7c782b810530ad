//! The types of an answer, and how one is cut to fit its size limit.
//!
//! Agents and hubs of different versions meet here, so fields may be added but not changed.

use pennant_expression::Quantity;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::packed;

/// The most bytes of JSON in an answer.
pub(crate) const PLAIN_BYTES: usize = 2 << 20;
/// The most columns of one result.
pub(crate) const MAX_COLUMNS: usize = 64;
/// The most groups that one member sends.
pub(crate) const MAX_GROUPS: usize = 10_000;
/// The most bytes in a name, and in a message.
pub(crate) const TEXT_BYTES: usize = 512;

/// One result for each entry of `spec.resources`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub results: Vec<ResourceAnswer>,
}

/// The answer for one entry of `spec.resources`.
///
/// With neither part, an optional resource is not served. With both, what was found is no longer current.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ResourceAnswer {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub found: Option<Found>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub cause: Cause,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// The query asks for what it may never see, whatever the member's RBAC says.
    Refused,
    Forbidden,
    NotServed,
    #[serde(other)]
    Error,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Found {
    pub total: u64,
    pub errors: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_error: Option<String>,
    /// The keys of each row's cells, before any grouping.
    pub columns: Vec<String>,
    /// The first rows, up to the limit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rows: Vec<Entry>,
    /// All groups.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<Group>,
    /// There was no room for all of those.
    pub cut: bool,
}

/// A row: its object's namespace and name, its position in `forEach`, and a cell for each column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry(pub String, pub String, pub u32, pub Vec<Value>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Group {
    /// A value for each entry of `groupBy`. The hub fills in the cluster.
    pub key: Vec<Value>,
    pub count: u64,
    /// One for each entry of `aggregate`, unless all its inputs were null.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub figures: Vec<Option<Figure>>,
}

/// The value of one entry of `aggregate`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Figure {
    Sum(Quantity),
    Min(Value),
    Max(Value),
}

impl ResourceAnswer {
    pub(crate) fn of(found: Found) -> Self {
        Self { found: Some(found), failure: None }
    }

    pub(crate) fn failed(failure: Failure) -> Self {
        Self { found: None, failure: Some(failure) }
    }
}

impl Failure {
    pub(crate) fn new(cause: Cause, message: impl ToString) -> Self {
        Self { cause, message: pennant_runtime::text::bounded(&message.to_string(), TEXT_BYTES) }
    }
}

impl Answer {
    /// The text for `status.answer`. Rows and groups are dropped from the end until it has at most `max_bytes`.
    pub fn pack(mut self, max_bytes: usize) -> String {
        loop {
            let plain = serde_json::to_vec(&self).unwrap_or_default();
            let text = packed::pack(&plain);
            let fraction_that_fits =
                (PLAIN_BYTES as f64 / plain.len() as f64).min(max_bytes as f64 / text.len() as f64);
            if fraction_that_fits >= 1.0 {
                return text;
            }
            let Some(largest) = self.largest_result() else { return text };
            largest.shrink(fraction_that_fits.max(0.5) * 0.95);
        }
    }

    /// Among those that have rows or groups.
    fn largest_result(&mut self) -> Option<&mut Found> {
        self.results
            .iter_mut()
            .filter_map(|result| result.found.as_mut())
            .filter(|found| !found.rows.is_empty() || !found.groups.is_empty())
            .max_by_key(|found| serde_json::to_vec(found).map_or(0, |json| json.len()))
    }
}

impl Found {
    fn shrink(&mut self, fraction: f64) {
        self.rows.truncate((self.rows.len() as f64 * fraction) as usize);
        self.groups.truncate((self.groups.len() as f64 * fraction) as usize);
        self.cut = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::packed::Packed;

    #[test]
    fn only_the_largest_result_is_cut_to_make_an_answer_fit() {
        let outcome = |count: u64| {
            let name = |index: u64| format!("{:x}", index.wrapping_mul(0x9E37_79B9_7F4A_7C15));
            let rows = (0..count).map(|index| Entry("shop".into(), name(index), 0, Vec::new())).collect();
            ResourceAnswer { found: Some(Found { total: count, rows, ..Found::default() }), failure: None }
        };
        let text = Answer { results: vec![outcome(5), outcome(1000)] }.pack(4000);
        assert!((2000..=4000).contains(&text.len()), "{}", text.len());
        let plain = Packed::from_text(&text).unwrap().unpack(PLAIN_BYTES).unwrap();
        let Answer { results } = serde_json::from_slice(&plain).unwrap();
        assert_eq!(results[0], outcome(5));
        let large = results[1].found.as_ref().unwrap();
        assert!(large.cut && large.total == 1000);
        assert!(outcome(1000).found.unwrap().rows.starts_with(&large.rows));
    }
}
