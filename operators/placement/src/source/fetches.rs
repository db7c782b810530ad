//! One placement's charts, each kept in the store by a task of its own, so that no pass waits long for a repository.

mod pin;
mod request;
mod supplier;
mod task;

use std::time::Duration;

use futures::future::join_all;
use pennant_api::{Reason, placement::ChartStatus, work::Archive};
use pennant_runtime::{Key, Outcome, Task, queue::step_aside};
pub use request::{Input, Request};
pub use supplier::Supplier;
use task::Progress;
use tokio::sync::watch;

/// How long a pass waits for a new fetch, without its slot. Most end sooner, and never show in the status.
const PATIENCE: Duration = Duration::from_secs(3);

pub struct Fetches {
    placement: Key,
    /// The next `status.charts`.
    pub pins: Vec<ChartStatus>,
    running: Vec<Fetch>,
    /// The last value of `pennant retry`.
    retry: Option<String>,
}

struct Fetch {
    request: Request,
    progress: watch::Receiver<Progress>,
    _task: Task,
}

impl Fetches {
    pub fn new(placement: &Key) -> Self {
        Self { placement: placement.clone(), pins: Vec::new(), running: Vec::new(), retry: None }
    }

    /// A new value ends the back-off of what has failed, and has ranges looked up now. Pins stay.
    pub fn note_retry(&mut self, retry: Option<&str>) {
        if self.retry.as_deref() != retry {
            self.retry = retry.map(str::to_owned);
            self.running.clear();
        }
    }

    /// Starts what is new and ends what is no longer asked for. Gives each request's archive, or why there is none.
    pub async fn update(
        &mut self,
        supplier: Option<&Supplier>,
        requests: Vec<Request>,
    ) -> Vec<Result<Archive, Outcome>> {
        let Some(supplier) = supplier else {
            let fault = Outcome::stalled(Reason::SourceUnreadable, "this hub has no store for charts");
            return vec![Err(fault); requests.len()];
        };
        let mut earlier = std::mem::take(&mut self.running);
        let mut started = Vec::new();
        for (index, request) in requests.into_iter().enumerate() {
            if let Some(at) = earlier.iter().position(|fetch| fetch.request == request) {
                self.running.push(earlier.remove(at));
                continue;
            }
            let pin = pin::candidates(&self.pins, index).find(|pin| pin::serves(pin, &request)).cloned();
            let (progress, task) = task::start(supplier, &self.placement, request.clone(), pin);
            started.push(progress.clone());
            self.running.push(Fetch { request, progress, _task: task });
        }
        drop(earlier);
        if !started.is_empty() {
            step_aside();
            let settled =
                started.iter_mut().map(|progress| async { drop(progress.wait_for(Progress::is_settled).await) });
            let _ = tokio::time::timeout(PATIENCE, join_all(settled)).await;
        }

        let progress: Vec<_> = self.running.iter().map(|fetch| fetch.progress.borrow().clone()).collect();
        // A chart that fails keeps its pin, so that undoing the edit needs no repository.
        let pins = self.running.iter().zip(&progress).enumerate().filter_map(|(index, (fetch, progress))| {
            let earlier = || pin::candidates(&self.pins, index).find(|pin| pin.name == fetch.request.release);
            progress.pin.as_ref().or_else(earlier).cloned()
        });
        self.pins = pins.collect();
        progress.into_iter().map(Progress::into_archive).collect()
    }
}
