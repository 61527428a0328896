//! A model behind an OpenAI-compatible embeddings API.

mod client;
mod reply;
mod throttle;

pub use client::{Meter, Model};
