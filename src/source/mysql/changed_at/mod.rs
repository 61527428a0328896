//! The times behind `changedAt`, which are kept in the *changed-at table* of the pipeline's schema.
//!
//! The table has a row for each watched column of each of the user's rows:
//!
//! - `row_digest` and `value_digest` stand for the row's key and for its value. Digests let every
//!   type and collation fit one table.
//! - `changed_at` is the time that documents show.
//! - `observed_at` is the commit time of the latest event, and is null until there is one. It keeps
//!   replayed events out.
//! - `estimated` is set if the change was found by a comparison, so that its true time is unknown.
//!
//! Each ON DUPLICATE KEY UPDATE assigns from left to right. So the columns that its conditions read
//! are assigned last.

mod digests;
pub mod times;
pub mod writes;
