//! The operator, which creates everything that a pipeline needs and keeps it in shape.
//!
//! Each pipeline has a task that repeats one pass: observe, decide, act. Start reading at
//! `reconciler`, which holds that pass. `docs/architecture/operator.md` explains the design.

mod act;
pub mod decide;
mod guard;
mod markers;
pub mod model;
mod observe;
pub mod reconciler;
mod runtime;
pub mod services;
pub mod status;
mod store;

pub use act::kubernetes::write_status;
pub use runtime::{Options, run};
