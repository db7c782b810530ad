//! What a member tells the hub: the content of a MemberQuery's `status.answer`.

mod content;
mod deprecated;

pub use content::{Answer, Cause, Entry, Failure, Figure, Found, Group, ResourceAnswer};
pub(crate) use content::{MAX_COLUMNS, MAX_GROUPS, PLAIN_BYTES, TEXT_BYTES};
#[allow(deprecated)]
pub use deprecated::Outcome;
