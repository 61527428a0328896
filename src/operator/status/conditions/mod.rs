//! Judges a pipeline's conditions.
//!
//! `ready`, `source`, `serving` and `verified` each give the verdicts on their conditions. `list`
//! puts the verdicts together in the form that is published.

mod list;
mod ready;
mod serving;
mod source;
mod times;
mod verdict;
mod verified;

pub use list::{Grace, after_a_panic, judge};
pub use times::to_the_second;
