//! Elasticsearch and OpenSearch, through the part of the REST API that they share.

pub mod bulk;
mod client;
pub mod creation;
pub mod indices;
pub mod pager;
pub mod read;
pub mod refusals;
mod transport;
pub mod window;

pub use client::Engine;
