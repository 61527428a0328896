//! `(spec, state, observations, now) -> (state, actions)`. Nothing here does I/O or reads a clock.
//!
//! Start at `decision`, which calls the parts in their order. Each part takes a `pass::Pass` a
//! little further.

mod aliases;
pub mod capture;
mod decision;
mod deletion;
mod gaps;
pub mod limits;
mod log;
pub mod pace;
mod pass;
mod proof;
mod recovery;
mod requests;
mod revisions;
pub mod source;
#[cfg(test)]
mod tests;

pub use decision::decide;
pub use pass::Decision;
