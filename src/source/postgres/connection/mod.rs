//! Connections to PostgreSQL.
//!
//! A `uri` is read by `uri_parsing` and `uri_options`, and leads to a `pool`. The pool lends out
//! the connections of `client`, whose calls can fail with an `error`. A `transaction` holds one
//! connection, and a transaction that reads a user's tables begins by taking their `locks`.

pub mod client;
pub mod error;
pub mod locks;
pub mod pool;
pub mod transaction;
pub mod uri;
mod uri_options;
mod uri_parsing;
