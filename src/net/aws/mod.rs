//! Logs in to Amazon's services as the identity that a pipeline names. No credentials are taken
//! from the environment.

mod identity;
pub mod signing;
mod sts;

pub use identity::Identity;
