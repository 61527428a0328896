//! The work that gives way to changes: wide fan-outs, retries, `reindex` requests, the steps of
//! backfills and comparisons, and the documents that wait for a vector.

mod embedder;
mod handler;
mod reindex;
mod retries;
mod steps;
mod wide_fan_out;

pub use embedder::Embedder;
pub use handler::WorkHandler;
pub use steps::{compare_range, load_range};
