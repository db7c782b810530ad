//! One controller's metrics.

use std::{sync::LazyLock, time::Duration};

use pennant_api::metric;

use crate::metrics::{Counter, Gauge, Histogram, Labelled, exponential_buckets, serve};

static RUNS: LazyLock<Labelled<Counter>> = LazyLock::new(|| serve(&metric::RECONCILES, Labelled::default()));
static ERRORS: LazyLock<Labelled<Counter>> = LazyLock::new(|| serve(&metric::RECONCILE_ERRORS, Labelled::default()));
static DEPTH: LazyLock<Labelled<Gauge>> = LazyLock::new(|| serve(&metric::QUEUE_DEPTH, Labelled::default()));
static DELAY: LazyLock<Labelled<Histogram>> = LazyLock::new(|| {
    serve(&metric::QUEUE_DELAY, Labelled::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 9))))
});

#[derive(Clone)]
pub struct Telemetry {
    runs: Counter,
    errors: Counter,
    depth: Gauge,
    delay: Histogram,
}

impl Telemetry {
    pub fn of(controller: &'static str) -> Self {
        let label = [("controller", controller)];
        Self {
            runs: RUNS.get_or_create(&label).clone(),
            errors: ERRORS.get_or_create(&label).clone(),
            depth: DEPTH.get_or_create(&label).clone(),
            delay: DELAY.get_or_create(&label).clone(),
        }
    }

    pub fn count_run(&self, succeeded: bool) {
        self.runs.inc();
        if !succeeded {
            self.errors.inc();
        }
    }

    pub fn set_depth(&self, keys: usize) {
        self.depth.set(keys.try_into().unwrap_or(i64::MAX));
    }

    pub fn observe_delay(&self, delay: Duration) {
        self.delay.observe(delay.as_secs_f64());
    }
}
