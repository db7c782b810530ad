//! How long it takes to see a change beforehand, and to undo one.

mod diff;
mod rollback;

use pennant_testbed::figures::Scale;

pub fn run(scale: Scale) {
    diff::run(scale);
    rollback::run(scale);
}
