//! The hub's settings for registrations.

use crate::address::Address;

pub struct Options {
    /// The address that members get unless their registration names another.
    pub public_url: Option<Address>,
    /// The agent's image unless a registration names another.
    pub agent_image: String,
    /// The part of a credential's life after which it is renewed.
    pub renew_after: f64,
    /// How this process itself reaches the hub.
    pub config: kube::Config,
    pub in_cluster: bool,
}
