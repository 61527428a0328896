//! The times behind `changedAt`, which tells when a column of a row last changed.
//!
//! None of the user's tables holds such a time, so a pipeline records the times in a schema of its
//! own. The column whose changes are timed is called the *watched* column.
//!
//! Begin with `store`, which describes the tables. `writes` records what events report, with the
//! help of `moves` and `tracing` for rows whose key changes. `times` makes and reads the tables,
//! and catches up on changes for which no event came. `renames` follows a renamed column.

mod moves;
mod renames;
mod store;
pub mod times;
mod tracing;
pub mod writes;
