//! The connector, through Kafka Connect's REST API or a Strimzi resource.

mod config;
mod connector;
mod rest;
mod state;
mod strimzi;

pub use config::{CLASS, Config, PASSWORD};
pub use connector::Connector;
pub use rest::RestConnector;
pub use state::{Activity, ConnectorState};
pub use strimzi::StrimziConnector;
