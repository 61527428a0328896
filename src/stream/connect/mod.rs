//! The connector, through Kafka Connect's REST API or a Strimzi resource.

mod config;
mod connector;
mod observed;
mod rest;
mod strimzi;

pub use config::{CLASS, Config, PASSWORD};
pub use connector::Connector;
pub use observed::{Activity, Observed};
pub use rest::RestConnector;
pub use strimzi::StrimziConnector;
