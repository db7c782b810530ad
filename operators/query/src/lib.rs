//! MultiClusterQuery: members filter, project and count, and the hub merges their answers.
//!
//! The hub writes a MemberQuery for each query and member. The agent follows the objects, keeps a row for each, and
//! writes the first rows, or the groups, as a packed [`answer`]. Both sides compile the query in the same way, so they
//! agree on the order and the groups. [`pages`] carry whole results to `kubectl pennant get`.

pub mod answer;
mod cell;
pub mod check;
mod compile;
mod group;
pub mod hub;
pub mod json_path;
pub mod member;
mod merge;
pub mod order;
pub mod pages;
mod received;
mod shape;
pub mod table;
mod worker;
mod write_limit;

use pennant_runtime::packed;

#[cfg(test)]
mod exactness;
