//! What the operator observes and keeps in the database, so that changes can be followed.

pub mod definitions;
pub mod fingerprints;
pub mod observe;
pub mod publishing;
pub mod replanning;
pub mod slot;
