//! The times behind `changedAt`, which are kept in the pipeline's own schema.

pub mod digests;
pub mod times;
pub mod writes;
