//! Debezium's connector: its configuration, and what its events say.

pub mod connector_config;
pub mod ddl;
pub mod message;
pub mod values;
