//! Comparing documents, tallying the differences, and the report of them. No I/O.

pub mod compare;
pub mod divergence;
pub mod forms;
pub mod lag;
pub mod report;
pub mod tally;
