//! The connections through which a pipeline's passes reach the services.

pub mod brokers;
mod cache;
mod connect;
mod jobs;
mod pipeline;
pub mod versions;

pub use connect::open_connector;
pub use pipeline::{Clients, Groups, open_database};
