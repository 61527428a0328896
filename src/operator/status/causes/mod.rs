//! Finds the cause of a trouble, and puts it into words with its fix.
//!
//! Several conditions can name the same cause. A stopped connector, for example, shows in
//! Capturing, Serving and Ready.

pub mod bottleneck;
pub mod capture;
pub mod differences;
pub mod obstacles;
pub mod vectors;
