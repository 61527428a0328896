//! The data path: building documents, writing them, comparing them with the source, and repairing
//! what differs. Rules 1 to 4 of `docs/architecture.md` live here.
//!
//! This module reaches the outside only through the traits in `contracts`. It has three callers:
//! the indexer, the commands `audit` and `sync`, and the simulation in `tests/data_path`.

pub mod adapters;
pub mod build;
pub mod changes;
pub mod compare;
mod context;
pub mod contracts;
pub mod standalone;
pub mod vectors;
pub mod work;
pub mod write;

pub use context::{Context, PipelineServices, Priority, Target};
