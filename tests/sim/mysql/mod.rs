//! A simulated MySQL, and Debezium's connector for it.

pub mod connector;
pub mod disturbances;
pub mod server;
pub mod source;
