//! Each service in turn, as plain values.

mod kafka;
mod kubernetes;
mod order;
mod search;
mod source;

pub use order::{observe_fully, observe_quickly};
