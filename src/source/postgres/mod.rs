//! All that is particular to PostgreSQL: its SQL, its catalog, and its Debezium connector.
//!
//! Start at `dialect` and `backend`, which implement the traits of those names and hand the work
//! to the folders. `dialect` has what needs no connection, and `backend` has what talks to a
//! server. `sql` and `types` have the quoting and the types that every folder uses.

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
