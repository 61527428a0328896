//! Debezium's connector for PostgreSQL: how it is configured, why it fails, and what its events
//! say.
//!
//! `message` reads an event, and `values` reads the values in the event. `old_rows` tells when an
//! event's picture of a row before the change cannot be believed.

pub mod connector_config;
pub mod failures;
pub mod message;
pub mod old_rows;
pub mod values;
