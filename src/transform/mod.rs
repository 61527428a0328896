//! The client of a transform: the application's own service, which gets each document that has been
//! built, and answers with the document to index.
//!
//! `wire` writes requests and reads answers, `pace` sizes and spaces the requests, and `service`
//! sends them. `failure` says what a request that has failed means.

mod failure;
mod pace;
mod service;
mod wire;

pub use failure::{Blame, Failure};
pub use pace::RequestSize;
pub use service::{Lane, TransformService, answers_for};
pub use wire::{Answer, Input};
