//! Reading rows under rules 2 and 3: take a ticket, then read; the ticket is the version.
//!
//! A read draws a `ticket`, whose upper bits are the `timeline`. It then waits for the `replica`,
//! if there is one, and opens a `transaction`. When a query fails on a row, `failing_keys` and
//! `failing_joins` find the row. `partitions` remembers which partitions were read, and `ranges`
//! walks through a table for backfills and comparisons.

pub mod failing_joins;
mod failing_keys;
pub mod partitions;
pub mod ranges;
pub mod replica;
pub mod ticket;
pub mod timeline;
pub mod transaction;
