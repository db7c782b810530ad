//! The rows of one entry of `spec.resources`, and the result that was last made of them.

use super::rows::Rows;
use crate::{
    answer::{Cause, Failure, ResourceAnswer},
    worker,
};

/// The methods that change the result say whether it differs from before.
#[derive(Default)]
pub struct ResourceState {
    pub rows: Option<Rows>,
    /// The rows are a complete list.
    pub is_listed: bool,
    /// What was last known, which stands while a new list is read.
    pub result: Option<ResourceAnswer>,
}

impl ResourceState {
    pub fn has_changed(&self) -> bool {
        self.is_listed && self.rows.as_ref().is_some_and(|rows| rows.changed)
    }

    /// Brings the result up to date with the rows.
    pub async fn refresh_result(&mut self) -> bool {
        if !self.has_changed() {
            return false;
        }
        let Some(mut rows) = self.rows.take() else { return false };
        match worker::run(move || (rows.found(), rows)).await {
            Ok((found, rows)) => {
                self.rows = Some(rows);
                self.set_result(ResourceAnswer::of(found))
            }
            Err(aborted) => self.set_result(ResourceAnswer::failed(Failure::new(Cause::Error, aborted))),
        }
    }

    /// Drops the rows of a list that has ended.
    pub fn end_with(&mut self, result: ResourceAnswer) -> bool {
        self.rows = None;
        self.is_listed = false;
        self.set_result(result)
    }

    fn set_result(&mut self, result: ResourceAnswer) -> bool {
        let differs = self.result.as_ref() != Some(&result);
        self.result = Some(result);
        differs
    }
}
