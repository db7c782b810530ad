//! Whole passes of the planner, against clusters in memory.

mod applying;
mod pruning;
mod scene;
