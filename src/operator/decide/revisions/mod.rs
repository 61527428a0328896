//! Each revision from its planning to its removal, with its index and its indexers.

pub mod admission;
pub mod deployments;
pub mod embeddings;
pub mod indices;
pub mod life;
pub mod retirement;
mod synced_index;
