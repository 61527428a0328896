//! The times behind `changedAt`, which are kept in the pipeline's own schema.

pub mod moves;
pub mod times;
pub mod writes;
