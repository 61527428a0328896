//! From a URI to pooled connections, and what their errors mean.

pub mod client;
pub mod pool;
pub mod uri;
mod uri_options;
