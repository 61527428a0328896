//! The operator. Each pipeline's task observes, decides, acts and writes status; see `reconciler`.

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
