//! Debezium's connector: its configuration, its failures, and what its events say.

pub mod connector_config;
mod ddl;
pub mod failure;
pub mod login;
pub mod message;
pub mod values;
