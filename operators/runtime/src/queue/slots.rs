//! Counts the runs that occupy one of a queue's slots. A run that only waits can give its slot up.

use std::{
    cell::Cell,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use tokio::sync::Notify;

tokio::task_local! {
    static SLOT: Cell<Option<Slot>>;
}

#[derive(Default)]
pub struct Slots {
    taken: AtomicUsize,
    changed: Notify,
    idle: Notify,
}

struct Slot(Arc<Slots>);

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.taken.fetch_sub(1, Ordering::Relaxed);
        self.0.wake();
    }
}

/// Lets another key start while the calling run goes on. For a run that only waits, and has its own limit on what it does next.
pub fn step_aside() {
    let _ = SLOT.try_with(Cell::take);
}

impl Slots {
    pub fn taken(&self) -> usize {
        self.taken.load(Ordering::Relaxed)
    }

    /// Takes a slot now, which is free again when `run` ends or steps aside.
    pub fn occupy<F: Future>(self: &Arc<Self>, run: F) -> impl Future<Output = F::Output> + use<F> {
        self.taken.fetch_add(1, Ordering::Relaxed);
        SLOT.scope(Cell::new(Some(Slot(self.clone()))), run)
    }

    /// Makes the queue look for a key to start.
    pub fn wake(&self) {
        self.changed.notify_one();
    }

    /// For a queue that has no key to start. If it has no run either, that is a lull.
    pub async fn wait_for_change(&self) {
        // A change that has happened already may have made a key due.
        let mut changed = std::pin::pin!(self.changed.notified());
        if !changed.as_mut().enable() && self.taken() == 0 {
            self.idle.notify_waiters();
        }
        changed.await;
    }

    pub async fn lull(&self, longest: Duration) {
        let idle = self.idle.notified();
        step_aside();
        self.wake();
        let _ = tokio::time::timeout(longest, idle).await;
    }
}
