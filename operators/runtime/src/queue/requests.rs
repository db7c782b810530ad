//! What has been added to a queue and not yet shown to its scheduler, and since when each changed key has waited.

use std::{collections::HashMap, hash::Hash, time::Duration};

use kube::runtime::scheduler::ScheduleRequest;
use parking_lot::Mutex;
use tokio::time::Instant;

/// Later timers fire early rather than overflow the clock.
const LONGEST_TIMER: Duration = Duration::from_secs(365 * 24 * 3600);

pub struct Requests<K> {
    /// Before the scheduler's clock began, so that it hands such a request on without waiting for its next tick.
    at_once: Instant,
    state: Mutex<State<K>>,
}

struct State<K> {
    new: Vec<ScheduleRequest<K>>,
    waiting_since: HashMap<K, Instant>,
}

impl<K> Default for Requests<K> {
    fn default() -> Self {
        Self { at_once: Instant::now(), state: Mutex::new(State { new: Vec::new(), waiting_since: HashMap::new() }) }
    }
}

impl<K: Clone + Hash + Eq> Requests<K> {
    pub fn add(&self, key: K) {
        let mut state = self.state.lock();
        if !state.waiting_since.contains_key(&key) {
            state.waiting_since.insert(key.clone(), Instant::now());
            state.new.push(ScheduleRequest { message: key, run_at: self.at_once });
        }
    }

    pub fn add_after(&self, key: K, delay: Duration) {
        let mut state = self.state.lock();
        if !state.waiting_since.contains_key(&key) {
            state.new.push(ScheduleRequest { message: key, run_at: Instant::now() + delay.min(LONGEST_TIMER) });
        }
    }

    /// For a new scheduler, since an earlier one may have been dropped with keys in it.
    pub fn repeat_waiting(&self) {
        let State { new, waiting_since } = &mut *self.state.lock();
        new.extend(waiting_since.keys().map(|key| ScheduleRequest { message: key.clone(), run_at: self.at_once }));
    }

    pub fn put_back(&self, requests: Vec<ScheduleRequest<K>>) {
        self.state.lock().new.extend(requests);
    }

    pub fn take(&self) -> Vec<ScheduleRequest<K>> {
        std::mem::take(&mut self.state.lock().new)
    }

    /// How many changed keys wait for their run.
    pub fn depth(&self) -> usize {
        self.state.lock().waiting_since.len()
    }

    /// How long the key has waited, unless it is a timer that started it.
    pub fn started(&self, key: &K) -> Option<Duration> {
        self.state.lock().waiting_since.remove(key).map(|since| since.elapsed())
    }
}
