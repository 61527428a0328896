//! MySQL's wording of a plan's statements, whose outlines are in `source::sql`. There is no I/O
//! here.

mod clock;
mod joins;
mod keys;
mod lookups;
pub mod queries;
mod rows;
