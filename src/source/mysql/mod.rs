//! MySQL: its SQL and catalog, and Debezium's settings and events for it.

mod analysis;
mod backend;
mod capture;
mod cascades;
mod catalog;
mod checks;
mod clocks;
mod connection;
mod creation;
mod ddl;
mod debezium;
mod decode;
mod dialect;
mod error;
mod event;
mod expression;
mod fitness;
mod functions;
mod lookup;
mod matching;
mod planning;
mod queries;
mod ranges;
mod reading;
mod replica;
mod server;
mod sql;
mod ticket;
mod tokens;
mod types;
mod uri;

pub use backend::MySql;
pub use dialect::MySqlDialect;
pub use uri::Uri;
