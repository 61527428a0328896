//! Sends a request to the search engine, with the spec's login and a deadline.

mod clients;
mod login;
mod request;
mod sending;

pub use request::Request;
pub use sending::Transport;
