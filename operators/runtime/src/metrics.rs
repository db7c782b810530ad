//! The process's Prometheus metrics. A label never holds an object's name, so their number is bounded.

use std::sync::LazyLock;

use parking_lot::Mutex;
pub use prometheus_client::metrics::{
    counter::Counter,
    gauge::Gauge,
    histogram::{Histogram, exponential_buckets},
};
use prometheus_client::{
    metrics::family::Family,
    registry::{Metric, Registry},
};

/// A metric with one label, whose values are fixed in the code.
pub type Labelled<M> = Family<[(&'static str, &'static str); 1], M>;

static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(|| Mutex::new(Registry::with_prefix("pennant")));

/// Starts serving one of Pennant's metrics. Call it once, from a `LazyLock`.
pub fn serve<M: Metric + Clone>(definition: &pennant_api::metric::Metric, metric: M) -> M {
    register(definition.name, definition.help, metric)
}

/// Registers a metric as `pennant_NAME`, to which a counter adds `_total`. Call it once, from a `LazyLock`.
pub fn register<M: Metric + Clone>(name: &str, help: &str, metric: M) -> M {
    REGISTRY.lock().register(name, help, metric.clone());
    metric
}

pub(crate) fn render() -> String {
    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = prometheus_client::encoding::text::encode(&mut text, &REGISTRY.lock());
    text
}
