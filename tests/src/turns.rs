//! A fleet or cluster for tests that disturb it, and that would each cost too much with one of their own.

use std::{ops::Deref, sync::OnceLock};

use parking_lot::Mutex;

/// Started for the first test that takes it, and lent to one test at a time. They come in any order, so each leaves it
/// fit for the others.
pub struct InTurns<T> {
    start: fn() -> T,
    shared: OnceLock<Mutex<T>>,
}

impl<T> InTurns<T> {
    pub const fn new(start: fn() -> T) -> Self {
        Self { start, shared: OnceLock::new() }
    }

    /// Waits for this test's turn, which lasts until the result is dropped.
    pub fn take(&self) -> impl Deref<Target = T> {
        self.shared.get_or_init(|| Mutex::new((self.start)())).lock()
    }
}
