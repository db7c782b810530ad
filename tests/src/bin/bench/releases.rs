//! How long it takes to see a change beforehand.

mod diff;

use pennant_testbed::figures::Scale;

pub fn run(scale: Scale) {
    diff::run(scale);
}
