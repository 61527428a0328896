//! The connector, through Kafka Connect's REST API, a Strimzi resource, or the operator's own worker.

mod config;
mod connector;
mod managed;
mod rest;
mod state;
mod strimzi;
mod versions;

pub use config::{CLASS, Config, PASSWORD, has_placeholder};
pub use connector::Connector;
pub use managed::ManagedConnector;
pub use rest::RestConnector;
pub use state::{Activity, ConnectorState};
pub use strimzi::StrimziConnector;
