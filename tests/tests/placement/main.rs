//! Placements, `pack` and `adopt`, against real API servers.

mod adopt;
mod disruptions;
mod files;
mod generated;
mod hub_objects;
mod losses;
mod moves;
mod offline;
mod overrides;
mod pack;
mod preview;
mod refusals;
mod removal;
mod rollout;
mod scene;
mod sharing;
mod splitting;
