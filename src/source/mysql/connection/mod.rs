//! From a URI to pooled connections, and what their errors mean.

pub mod error;
pub mod pool;
pub mod uri;
