//! Logging in to Amazon's services as the identity that a pipeline names. Nothing is taken from the environment.

mod identity;
pub mod signing;
mod sts;

pub use identity::Identity;
