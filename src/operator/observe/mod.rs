//! Each service in turn, as plain values.

mod kafka;
mod kubernetes;
mod look;
mod search;
mod source;

pub use look::{full_look, quick_look};
