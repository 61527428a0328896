//! Each revision from its planning to its removal, with its index and its indexers.
//!
//! Start reading at `life`, which has every transition of a revision.

pub mod admission;
pub mod candidate;
mod definition;
pub mod deployments;
pub mod desired;
pub mod embeddings;
pub mod index_settings;
pub mod indices;
pub mod life;
pub mod retirement;
pub mod shards;
mod synced_index;
pub mod transform;
pub mod unwanted;
