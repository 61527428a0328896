//! Turns the parsed SQL of a query and its views into a `Model`.
//!
//! Whatever is not understood must lead to fewer paths, and never to a wrong one. So an expression
//! that is not understood has no value, and a table that is read at a place that is not understood
//! becomes an item that no condition reaches.

mod builder;
mod clock;
mod conditions;
mod from;
mod queries;
mod scope;
mod selects;
mod values;

pub use builder::{Builder, ParsedViews, Refusal};
pub use scope::Scope;
