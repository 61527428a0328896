//! The operator's decisions: `(spec, state, observations, now) -> (state, actions, events)`.
//!
//! Nothing here does I/O or reads a clock. Start reading at `decision`, which calls the parts of a
//! decision in their order. Each part is given the same `pass::Pass`, in which it changes the
//! state, asks for actions and raises events.
//!
//! Many parts have two entry points. `take_replies` learns from the actions of the last decision,
//! and `decide` asks for the next actions.

mod aliases;
pub mod capture;
mod decision;
mod deletion;
mod gaps;
pub mod limits;
mod log;
mod ownership;
pub mod pace;
mod pass;
pub mod proof;
mod recovery;
mod requests;
mod revisions;
pub mod source;
#[cfg(test)]
mod tests;

pub use decision::decide;
pub use pass::Decision;
