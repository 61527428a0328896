//! The wording of a plan's statements, whose outlines are in `source::sql`. No I/O.

pub mod lookups;
pub mod queries;
pub mod rows;
