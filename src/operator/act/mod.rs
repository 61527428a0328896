//! Carries out a decision.
//!
//! The `executor` saves the state, writes status and starts the actions. The other files say what
//! each action means in each service.

pub mod connect;
pub mod executor;
pub mod kafka;
pub mod kubernetes;
pub mod runs;
mod sample;
pub mod search;
pub mod searches;
pub mod source;
mod workloads;
