//! Joins the events of one watch for each namespace into the updates of one list.

use std::{collections::HashSet, sync::Arc};

use pennant_runtime::{Error, Item, watch::Event};

use super::format::ListFormat;
use crate::{answer::Failure, pages::Heading};

pub enum Update {
    /// A list begins, and takes the place of everything before it.
    Began(Arc<ListFormat>),
    Changed(Vec<Change>),
    /// The list is complete. For a Live query, changes follow.
    Current,
    /// The resource is optional, and not served.
    Absent,
    Failed(Failure),
}

pub struct Change {
    pub item: Item,
    pub deleted: bool,
}

/// Why a list cannot go on.
pub enum ListError {
    MustRestart,
    Failed(Error),
}

pub struct List {
    /// The format without its headings, until the first event shows whether there are any.
    expected: Option<ListFormat>,
    headings: Vec<Heading>,
    started_watches: HashSet<usize>,
    unsynced_watches: usize,
}

impl List {
    pub fn new(expected: ListFormat, watches: usize) -> Self {
        Self {
            expected: Some(expected),
            headings: Vec::new(),
            started_watches: HashSet::new(),
            unsynced_watches: watches,
        }
    }

    pub fn is_complete(&self) -> bool {
        self.unsynced_watches == 0
    }

    /// Each event comes with the number of its watch.
    pub fn apply(&mut self, events: Vec<(usize, Event)>) -> Result<Vec<Update>, ListError> {
        let mut updates = Vec::new();
        for (watch, event) in events {
            match event {
                Event::Failed(error) => return Err(ListError::Failed(error)),
                Event::Restarted { .. } => {
                    if !self.started_watches.insert(watch) {
                        return Err(ListError::MustRestart);
                    }
                }
                Event::Columns(json) => {
                    let headings: Vec<Heading> = serde_json::from_slice(&json).unwrap_or_default();
                    let has_begun = self.expected.is_none();
                    if has_begun && !headings.is_empty() && headings != self.headings {
                        // The CRD's printer columns have changed.
                        return Err(ListError::MustRestart);
                    }
                    updates.extend(self.begin(headings));
                }
                Event::Synced => {
                    self.unsynced_watches -= 1;
                    updates.extend(self.begin(Vec::new()));
                }
                Event::Applied(item) => self.add_change(&mut updates, Change { item, deleted: false }),
                Event::Deleted(item) => self.add_change(&mut updates, Change { item, deleted: true }),
            }
        }
        Ok(updates)
    }

    fn add_change(&mut self, updates: &mut Vec<Update>, change: Change) {
        updates.extend(self.begin(Vec::new()));
        match updates.last_mut() {
            Some(Update::Changed(changes)) => changes.push(change),
            _ => updates.push(Update::Changed(vec![change])),
        }
    }

    /// `None` if the list has begun already.
    fn begin(&mut self, headings: Vec<Heading>) -> Option<Update> {
        let expected = self.expected.take()?;
        self.headings.clone_from(&headings);
        Some(Update::Began(Arc::new(ListFormat { headings, ..expected })))
    }
}
