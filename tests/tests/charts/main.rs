//! Helm charts, from their sources to their hooks, with the real Helm on real API servers.

mod cut_off;
mod differential;
mod guides;
mod hooks;
mod moves;
mod parts;
mod removal;
mod rendering;
mod restarts;
mod returning;
mod rollback;
mod scene;
mod sources;
mod takeover;
