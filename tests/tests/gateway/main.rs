//! The gateway, with real API servers and agents. What needs a real kubelet is in the area `nodes`.

mod access;
mod bad_hub;
mod bad_members;
mod commands;
mod levels;
mod never;
mod reconnects;
mod scene;
