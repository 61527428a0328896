//! The database that the documents come from. `dialect` and `backend` say what the rest needs of one, and `postgres`
//! and `mysql` provide that. No other module speaks to a database.

pub mod affected;
pub mod backend;
pub mod changed_at;
pub mod connector;
mod debezium;
pub mod dialect;
mod drafting;
pub mod event;
pub mod exclusion;
pub mod expression;
pub mod mysql;
pub mod observation;
pub mod planner;
pub mod postgres;
pub mod ranges;
pub mod reader;
pub mod replan;
pub mod retyping;
pub mod schema;
pub mod snapshot;
pub mod sql;
pub mod statements;
pub mod text;
pub mod ticket;
mod uri;

pub use backend::Database;
pub use uri::{Servers, Uri, dialect_of};
