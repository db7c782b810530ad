//! Work and AppliedWork, on real API servers.

mod accidents;
mod applying;
mod bad_input;
mod causes;
mod crashes;
mod custom_resources;
mod deleting;
mod differential;
mod drift;
mod edits;
mod health;
mod health_rules;
mod helm;
mod hidden;
mod injected;
mod keeping;
mod objects;
mod recreating;
mod replacing;
mod scene;
mod sharing;
mod standing;
mod takeover;
mod waves;
mod webhooks;
