//! The metric of how much of the fleet the queries' answers cover.

use std::sync::LazyLock;

use pennant_api::{
    Reason, metric,
    query::{Problem, ProblemReason},
};
use pennant_runtime::metrics::{self, Gauge, Labelled};

static CLUSTERS: LazyLock<Labelled<Gauge>> =
    LazyLock::new(|| metrics::serve(&metric::QUERY_CLUSTERS, Labelled::default()));

/// Makes every series exist from the start.
pub fn register() {
    drop(CoverageMetric::new(0, &[]));
}

/// One query's part of the metric, which it takes back when it is dropped.
pub struct CoverageMetric(Vec<Series>);

struct Series {
    state: &'static str,
    clusters: i64,
}

impl CoverageMetric {
    pub fn new(selected: usize, problems: &[Problem]) -> Self {
        let mut series =
            vec![Series { state: Reason::Answered.as_str(), clusters: (selected - problems.len()) as i64 }];
        for reason in ProblemReason::ALL {
            let clusters = problems.iter().filter(|problem| problem.reason == reason).count() as i64;
            series.push(Series { state: reason.as_str(), clusters });
        }
        let metric = Self(series);
        metric.add(1);
        metric
    }

    fn add(&self, sign: i64) {
        for Series { state, clusters } in &self.0 {
            CLUSTERS.get_or_create(&[("state", state)]).inc_by(sign * clusters);
        }
    }
}

impl Drop for CoverageMetric {
    fn drop(&mut self) {
        self.add(-1);
    }
}
