//! The way from a URI to pooled connections, and what their results and errors mean.

pub mod calls;
pub mod error;
pub mod pool;
pub mod result_set;
mod session;
mod tls_options;
pub mod uri;
pub mod versions;
