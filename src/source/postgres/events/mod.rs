//! Debezium's connector: its configuration, and what its events say.

pub mod connector_config;
pub mod message;
pub mod old_rows;
pub mod values;
