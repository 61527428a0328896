//! PostgreSQL: its SQL and catalog, and Debezium's settings and events for it. No other module speaks to it.

pub mod affected;
pub mod audit;
pub mod catalog;
pub mod clocks;
pub mod database;
pub mod debezium;
pub mod decode;
pub mod event;
pub mod expression;
pub mod fitness;
pub mod inspect;
pub mod joins;
pub mod lookup;
pub mod parse_tree;
pub mod planner;
pub mod publication;
pub mod queries;
pub mod ranges;
pub mod reader;
pub mod script;
pub mod server;
pub mod slot;
pub mod sql;
pub mod ticket;
pub mod types;
pub mod uri;
