//! PostgreSQL's wording of a plan's statements, whose outlines are in `source::sql`.
//!
//! Nothing here talks to the database. Every alias that a statement makes up begins with `ip:`, so
//! that no column of the user's will shadow it.

pub mod arrays;
mod clock;
mod ids;
pub mod joins;
pub mod keys;
pub mod lookups;
pub mod queries;
pub mod rows;
