//! The pipeline's own records in the search engine: the ledger and the vector cache.
//!
//! Indexers have no token for the Kubernetes API, so they report to the operator through the
//! ledger. Each of the two is a small index, which the pipeline creates and removes.

mod documents;
mod pipeline;
mod private_index;
mod reports;
mod store;
pub mod vector_cache;

pub use documents::{DocumentEntry, QueueCursor};
pub use pipeline::PipelineLedger;
pub use store::{Ledger, Listing};
