//! Conditions, the rest of status, and events. All is pure but the publisher.

mod bottleneck;
mod conditions;
mod differences;
mod fields;
mod health;
mod progress;
mod publisher;
mod readiness;
#[cfg(test)]
mod tests;
mod transitions;
mod vectors;
mod verdict;
mod warnings;

pub use conditions::Grace;
pub use fields::{of, unreadable};
pub use publisher::Publisher;
