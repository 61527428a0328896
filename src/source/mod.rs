//! The database that the documents come from. No other module speaks to a database.
//!
//! - `dialect` and `backend` are the traits that say what the rest of indexpipe needs of a
//!   database. `postgres` and `mysql` implement them, and `uri` chooses between the two.
//! - `drafting` asks the database about a spec, and `planner` makes a plan from the answers. After
//!   a change in the catalog, `replan` and `retyping` judge whether a stored plan still holds.
//! - `inference` finds how changes reach the rows of a view or a query, from its `query_facts`.
//! - `connector` has Debezium's settings. `event` is what Debezium sends, and `affected` turns
//!   events into keys.
//! - `reader` draws a `ticket` and opens a `snapshot`, in which the `statements` of a plan are run.
//!   `sql` writes those statements.

pub mod affected;
pub mod backend;
pub mod catalog;
pub mod changed_at;
pub mod connector;
mod debezium;
pub mod dialect;
pub mod direction;
mod drafting;
pub mod event;
pub mod exclusion;
pub mod expression;
pub mod inference;
pub mod mysql;
pub mod observation;
pub mod planner;
pub mod postgres;
pub mod query_facts;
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
