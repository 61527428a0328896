//! The process that keeps one revision's index current.
//!
//! It feeds the data path in `sync` from Kafka. It has a loop each for changes, work and vectors, so
//! that none of them waits for another.

mod background;
pub mod health;
mod kafka;
pub mod loops;
mod models;
mod process;
mod source;

pub use process::run;
