//! What the world does around a pipeline (rules 7 and 8).
//!
//! A test of a continuity check runs without spot checks, so that the check itself must find the break.

mod cases;
mod clusters;
mod consumers;
mod shards;
mod soak;
mod writers;

pub use consumers::a_marker_does_not_overtake_changes_for_a_partition_that_takes_no_writes;
