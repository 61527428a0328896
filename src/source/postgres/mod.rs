//! PostgreSQL: its SQL and catalog, and Debezium's settings and events for it.
//!
//! `dialect` and `backend` implement the traits of those names, and hand the work to the folders.
//! `sql` and `types` have the quoting and the types that all of them use.

mod backend;
mod capture;
mod catalog;
mod changed_at;
mod checks;
mod connection;
mod dialect;
mod events;
mod expressions;
mod read;
pub mod sql;
mod statements;
mod types;

pub use backend::Postgres;
pub use catalog::table::Table;
pub use connection::uri::Uri;
pub use dialect::PostgresDialect;
