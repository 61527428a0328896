//! Compares an index with the source, while writes go on.
//!
//! A document may differ only because its change is still on its way. So a difference is at first a
//! *suspect*, and it is settled later:
//!
//! 1. A first pass finds the documents that differ. It can start from the source (`source_first`)
//!    or from the index (`index_first`). A scan of ids finds documents that have no row (`extras`).
//!    A spot check does both for a few documents (`spot_check`).
//! 2. Each of those is read again, from the index first and from the source second (`second_read`).
//!    If the two still differ, the index was behind the source at that moment.
//! 3. Once every change from before that moment has been indexed, a suspect that has not been
//!    written since is a real difference (`confirm`). A command that follows no changes waits for a
//!    given time instead (`settle`).
//!
//! Nothing here writes a document. The result names what the caller should write.

mod comparer;
mod confirm;
mod extras;
mod findings;
mod index_first;
pub mod places;
mod second_read;
mod settle;
mod source_first;
mod spot_check;

pub use comparer::{ComparedIndex, Comparer, ComparisonResult};
pub use findings::SuspectedDifference;
pub use settle::{MAX_ROUNDS, Pending, Settlement};
