//! Helm charts, from their sources to their hooks, with the real Helm on real API servers.

// Each module uses its own part of the scene.
#[allow(dead_code)]
mod scene;
