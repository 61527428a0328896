//! The client of a model behind an OpenAI-compatible embeddings API.
//!
//! `model` sends single requests, at the pace that `throttle` allows, and `reply` reads the
//! answers. On top of those, `embed` gets an answer for each text of a batch, even if the model
//! refuses some.

mod embed;
mod faults;
mod model;
mod reply;
mod throttle;

pub use model::{Model, ModelMetrics};
