//! The parser of `$(cluster.…)` references, for the fuzzer.

pub use crate::overrides::substitute::{Added, Facts, Hidden, check, substitute};
