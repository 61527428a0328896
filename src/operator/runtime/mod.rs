//! The process around the passes: the watch, the Lease, clients and metrics.

pub mod brokers;
pub mod cache;
mod claims;
pub mod clients;
pub mod context;
mod credentials;
pub mod deadline;
pub mod deployments;
mod jobs;
mod lease;
mod loopback;
pub mod manifests;
mod metrics;
mod options;
mod process;
mod saved_logins;
mod supervisor;
mod tasks;
mod watch;
mod worker;

pub use options::Options;
pub use process::run;
