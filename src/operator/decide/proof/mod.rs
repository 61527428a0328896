//! The runs that load an index and compare it with the source, and the ledger in which indexers
//! report on them.

pub mod ledger;
pub mod results;
pub mod runs;
pub mod schedule;
pub mod stages;
