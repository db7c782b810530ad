//! The gateway: an aggregated API on the hub, through which kubectl reaches members over tunnels that their agents open.
//!
//! Both halves judge every request, with the same code. The hub's half knows the user, and the member's has the last word.

mod answer;
mod debug_container;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod headers;
pub mod hub;
mod judge;
pub mod member;
mod path;
mod redact;
mod tunnel;
