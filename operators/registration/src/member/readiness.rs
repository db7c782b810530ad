//! The agent's readiness check: it can do its job when it holds a kubeconfig that the hub accepts.

use std::fmt::Display;

use pennant_runtime::readiness;

const CHECK: &str = "hub";

pub fn passed() {
    readiness::passed(CHECK);
}

/// Returns whether the cause is new.
pub fn failed(cause: impl Display) -> bool {
    readiness::failed(CHECK, cause)
}
