//! Asks each service how things stand, and returns the answers as plain values.
//!
//! `order` says which services are asked, and when. Each other file reads one service.

mod connect;
mod kafka;
mod kubernetes;
mod ledger;
mod order;
mod search;
mod source;

pub use order::{observe_fully, observe_quickly};
