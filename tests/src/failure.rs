//! Ties a test to the operators on the clusters that its thread has used. It fails if one of them has died, and a
//! panic prints their logs.

use std::{cell::RefCell, fs, panic, path::PathBuf, sync::Arc, thread};

use parking_lot::Mutex;

const LINES: usize = 40;
const LINE_LENGTH: usize = 600;

pub(crate) struct WatchedOperator {
    pub log: PathBuf,
    /// Says how it died, if it did so without the test expecting that.
    pub death: Box<dyn Fn() -> Option<String> + Send + Sync>,
}

/// Every operator that has run on one cluster.
#[derive(Clone, Default)]
pub(crate) struct WatchedOperators(Arc<Mutex<Vec<Arc<WatchedOperator>>>>);

thread_local! {
    static USED: RefCell<Vec<WatchedOperators>> = const { RefCell::new(Vec::new()) };
}

impl WatchedOperators {
    pub fn add(&self, operator: WatchedOperator) {
        self.0.lock().push(Arc::new(operator));
    }

    /// Notes that this thread uses the cluster.
    #[track_caller]
    pub fn watch(&self) {
        USED.with_borrow_mut(|used| {
            if !used.iter().any(|other| Arc::ptr_eq(&other.0, &self.0)) {
                used.push(self.clone());
            }
        });
        assert_no_operator_died();
    }
}

fn operators_of_this_thread() -> Vec<Arc<WatchedOperator>> {
    let clusters = USED.try_with(|used| used.borrow().clone()).unwrap_or_default();
    clusters.iter().flat_map(|operators| operators.0.lock().clone()).collect()
}

#[track_caller]
pub(crate) fn assert_no_operator_died() {
    // A second panic, from a clean-up, would abort every test of the process.
    if thread::panicking() {
        return;
    }
    for operator in operators_of_this_thread() {
        if let Some(death) = (operator.death)() {
            panic!("{death}");
        }
    }
}

pub(crate) fn install_hook() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        for operator in operators_of_this_thread() {
            if let (Some(name), Ok(log)) = (operator.log.file_name(), fs::read(&operator.log)) {
                eprintln!("--- end of {} ---\n{}", name.display(), tail(&String::from_utf8_lossy(&log)));
            }
        }
        // Once is enough, should the test catch the panic and fail again.
        USED.try_with(RefCell::take).ok();
        report(info);
    }));
}

pub(crate) fn tail(log: &str) -> String {
    let mut lines: Vec<String> = log.lines().rev().take(LINES).map(|line| cut(line, LINE_LENGTH)).collect();
    lines.reverse();
    lines.join("\n")
}

pub(crate) fn cut(text: &str, length: usize) -> String {
    match text.char_indices().nth(length) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
