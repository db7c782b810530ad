//! Step 7: sums a placement's clusters up in its status, and stores that.

mod counts;
mod gates;
mod grouping;
mod input;
mod notices;
mod order;
mod problems;
mod publish;
mod ready;
mod report;
mod rollback;
mod stages;

pub use gates::gates_change_at;
pub use input::StatusInput;
pub use publish::{LivePublisher, Publisher, publish};
pub use report::{Report, of_failure, of_new_rollback, of_refused_spec, report};

#[cfg(test)]
mod tests;
