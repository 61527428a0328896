//! Finds a pipeline in a cluster, and reaches the services that its spec names.

pub mod connections;
mod located;
mod options;

pub use located::Located;
pub use options::{Options, PipelineOptions};
