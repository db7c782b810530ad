//! Placements, `pack` and `adopt`, against real API servers.

mod adopt;
mod charts;
mod cluster_values;
mod dependencies;
mod diff;
mod disruptions;
mod files;
mod gates;
mod generated;
mod hub_objects;
mod losses;
mod moves;
mod offline;
mod overrides;
mod pack;
mod played;
mod preview;
mod refusals;
mod removal;
mod rollback;
mod rollback_content;
mod rollout;
mod scene;
mod sharing;
mod splitting;
mod status;
