//! The process around the passes.
//!
//! `process` wins the Lease and starts the `supervisor`, which gives each pipeline a task. That
//! task runs its passes against `real_services`, for which the folders here do the work:
//!
//! - `access` reads a pipeline's Secrets, and checks where they lead.
//! - `clients` holds the connections to the services.
//! - `manifests` builds the Kubernetes objects that a pipeline owns.

mod access;
mod claims;
pub mod clients;
pub mod context;
pub mod deadline;
mod lease;
pub mod manifests;
mod metrics;
mod options;
mod process;
mod real_services;
mod supervisor;
mod tasks;

pub use options::Options;
pub use process::run;
