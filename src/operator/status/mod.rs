//! Works out a pipeline's status and the events about it.
//!
//! `fields` builds the whole status, with the `conditions`, whose messages name the `causes` of any
//! trouble. Everything here is pure except the `publisher`, which writes the status.

mod causes;
mod conditions;
mod fields;
mod progress;
mod publisher;
#[cfg(test)]
mod tests;
mod transitions;
mod warnings;

pub use conditions::Grace;
pub use fields::{of, unreadable};
pub use publisher::Publisher;
