//! MySQL: its SQL and catalog, and Debezium's settings and events for it.
//!
//! `dialect` and `backend` implement the traits of those names, and hand the work to the folders.
//! The folders share `sql` for quoting, `passing` for keys, `types` for MySQL's types, and
//! `own_schema` for the tables that a pipeline keeps in the database.

mod backend;
mod capture;
mod cascades;
mod catalog;
mod changed_at;
mod checks;
mod connection;
mod dialect;
mod events;
mod expressions;
mod own_schema;
mod passing;
mod read;
mod sql;
mod statements;
mod types;

pub use backend::MySql;
pub use connection::uri::Uri;
pub use dialect::MySqlDialect;
