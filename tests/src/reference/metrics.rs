//! The reference of metrics.

use pennant_api::metric::{self, Metric, Type};

use super::markdown::{code_list, table};

pub fn page() -> String {
    let row = |metric: &Metric| {
        let suffix = if metric.type_ == Type::Counter { "_total" } else { "" };
        [
            format!("`pennant_{}{suffix}`", metric.name),
            format!("{:?}", metric.type_).to_lowercase(),
            code_list(metric.labels),
            metric.process.into(),
            metric.help.into(),
        ]
    };
    format!(
        "# Metrics\n\n\
         No label holds the name of a cluster or an object, so the number of series does not grow with the fleet. \
         A standby serves only those of its Lease and its requests, \
         and the gateway has no leader and no controllers.\n\n{}",
        table(["Metric", "Type", "Labels", "From", "Is"], metric::ALL.iter().map(row))
    )
}
