//! What the operator observes and keeps in the database, so that changes can be followed.

pub mod creation;
pub mod fingerprints;
pub mod observe;
