//! Elasticsearch and OpenSearch, through the part of the REST API that they share.
//!
//! This module knows indices and documents. The pipeline's own records are in `ledger`.

mod administration;
pub mod bulk;
mod client;
pub mod creation;
pub mod indices;
pub mod pager;
mod queries;
pub mod read;
pub mod refusals;
mod sample;
pub mod scan;
pub mod shards;
pub mod side_by_side;
mod transport;

pub use client::Engine;
