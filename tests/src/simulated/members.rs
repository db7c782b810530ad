//! The state that each simulated member is in.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use pennant_api::names::member_of;
use pennant_runtime::Key;

/// How many members are served at once.
pub const CONCURRENCY: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Every Work is available, unless its spec has the text `BROKEN`.
    Healthy,
    /// No Work is available.
    Sick,
    /// Renews its Lease, and reports nothing else.
    Mute,
    /// Does nothing. The hub notices after 40 s.
    Offline,
}

#[derive(Clone, Default)]
pub struct Members(Arc<Mutex<HashMap<String, State>>>);

impl Members {
    pub fn add(&self, name: &str) {
        self.0.lock().insert(name.to_owned(), State::Healthy);
    }

    #[track_caller]
    pub fn set(&self, name: &str, state: State) {
        *self.0.lock().get_mut(name).expect("a simulated member") = state;
    }

    /// The state of the member that an object is for, if it is one of these and reports.
    pub fn reporting(&self, object: &Key) -> Option<State> {
        let state = *self.0.lock().get(member_of(&object.namespace)?)?;
        match state {
            State::Healthy | State::Sick => Some(state),
            State::Mute | State::Offline => None,
        }
    }
}
