//! Drives a pipeline's connector: through Kafka Connect's REST API, through a Strimzi resource, or
//! in the operator's own worker. [`Connector`] hides the difference.

mod config;
mod connector;
mod managed;
mod rest;
mod state;
mod strimzi;
mod versions;
mod worker_pod;

pub use config::{CLASS, Config, PASSWORD, has_placeholder};
pub use connector::Connector;
pub use managed::ManagedConnector;
pub use rest::RestConnector;
pub use state::{ConnectorActivity, ConnectorState};
pub use strimzi::StrimziConnector;
