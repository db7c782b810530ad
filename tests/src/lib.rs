//! Real Kubernetes control planes and real Pennant processes, for tests, the demo and benchmarks.
//!
//! Everything blocks and panics on failure, so a test is a plain function:
//!
//! ```ignore
//! static FLEET: LazyLock<Fleet> = LazyLock::new(|| Fleet::with().hub_member("eu-1").kubelet().start());
//!
//! #[test]
//! fn a_work_is_delivered() {
//!     let hub = &FLEET.hub;
//!     let member = FLEET.member("eu-1");
//!     hub.apply_yaml(&read("config/samples/work.yaml"));
//!     hub.wait_condition("work", &member.namespace, "hello", "Ready");
//!     assert_eq!(member.get("deploy", "shop", "web")["spec"]["replicas"], 2);
//!     assert!(member.kubectl(["get", "appliedworks"]).ok().contains("hello"));
//! }
//! ```
//!
//! A [`Member`] derefs to its [`Cluster`], and a [`Cluster`] to the administrator's [`Api`]. Every Pennant object that an
//! [`Api`] reads is held to the status rules. A test fails if an operator died on a cluster that its thread has used,
//! and a panic prints the logs of those operators.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `PENNANT_BIN` | the binary to run, instead of building it |
//! | `PENNANT_WAIT` | seconds until a wait fails (default 120) |
//! | `PENNANT_OVERLOADED` | an operator that lost its Lease is started again, instead of failing the test |
//! | `PENNANT_LOGS` | a folder that keeps every process's log |

mod api;
mod audit;
mod authority;
mod chart_servers;
mod checkout;
mod client;
mod cluster;
mod command;
mod control_plane;
pub mod demo;
mod extension;
mod failure;
pub mod figures;
mod fleet;
mod gateway;
mod guide;
mod identity;
mod kubeconfig;
pub mod kubelet;
mod log_server;
pub mod modules;
mod object_waits;
mod objects;
mod operator;
mod packed_chart;
mod process;
mod programs;
pub mod reference;
mod relay;
mod release;
mod resources;
mod sandbox;
mod schema;
pub mod simulated;
mod skip;
pub mod status_rules;
mod turns;
pub mod vcluster;
mod wait;
mod web_server;

pub use api::Api;
pub use audit::{AuditMark, Request};
pub use authority::{Authority, Certificate};
pub use chart_servers::{CHART_PASSWORD, CHART_USER, ChartRegistry, ChartRepository, Guard};
pub use checkout::{read, repo};
pub use client::{ApiError, block_on, runtime};
pub use cluster::{Cluster, Snapshot};
pub use command::{Cmd, Output};
pub use control_plane::ClusterOptions;
pub use extension::Extension;
pub use fleet::{Fleet, FleetOptions, Member};
pub use gateway::{API_SERVICE, GATEWAY_API, Gateway};
pub use log_server::LogServer;
pub use objects::{condition, documents, registration, secret_text, yaml};
pub use operator::{Operator, Role, http_flag};
pub use packed_chart::PackedChart;
pub use process::{Process, Signal};
pub use programs::{find_tool, pennant, pennant_binary, tool};
pub use relay::Relay;
pub use release::Release;
pub use sandbox::{free_port, scratch, scratch_file};
pub use skip::skip;
pub use turns::InTurns;
pub use wait::{consistently, eventually, eventually_within, holds};
pub use web_server::{Reply, Visit, WebServer};
