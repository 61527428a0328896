//! Compares documents, counts their differences, and reports them. This module has no I/O.
//!
//! [`compare`] finds where two documents differ, and [`forms`] tells which differences are only a
//! matter of spelling. Each indexer adds what it finds to a [`tally`], and its timings to [`lag`].
//! The operator merges those into a [`report`]. [`divergence`] judges whether an index is too far
//! from a database to have come from it. [`searches`] compares what two indices answer.

pub mod compare;
pub mod divergence;
pub mod forms;
pub mod lag;
mod pairing;
pub mod report;
pub mod searches;
pub mod tally;
